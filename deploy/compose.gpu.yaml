# Lets `spanwatch train` use an NVIDIA GPU: docker compose -f compose.yaml -f compose.gpu.yaml ...
services:
  spanwatch:
    build:
      args: { TORCH_INDEX: "https://pypi.org/simple" }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]
