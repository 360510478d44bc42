# Builds on x86-64 and arm64, from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.11.11-slim-bookworm AS base

FROM base AS build
# The default spares several GB of CUDA libraries.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
WORKDIR /src
COPY constraints.txt ./
RUN python -m venv /opt/spanwatch \
    && /opt/spanwatch/bin/pip install --no-cache-dir --index-url "$TORCH_INDEX" "$(grep ^torch== constraints.txt)"
COPY pyproject.toml README.md LICENSE ./
COPY spanwatch spanwatch
RUN /opt/spanwatch/bin/pip install --no-cache-dir -c constraints.txt .

FROM base
RUN useradd --uid 10001 --create-home --home-dir /var/lib/spanwatch spanwatch
COPY --from=build /opt/spanwatch /opt/spanwatch
ENV PATH=/opt/spanwatch/bin:$PATH
USER 10001
WORKDIR /etc/spanwatch
EXPOSE 9470
ENTRYPOINT ["spanwatch"]
CMD ["run"]
