# Builds on x86-64 and arm64, from the repository's root: docker build -f deploy/Dockerfile .
# Python comes from conda-forge, because Debian's SQLite has the WAL-reset bug, which 3.51.3 mends.
FROM mambaorg/micromamba:2.9.0 AS build
USER root
RUN micromamba create -y -q -p /opt/spanwatch -c conda-forge python=3.14 pip "libsqlite>=3.51.3"
# The default spares several GB of CUDA libraries.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
WORKDIR /src
COPY constraints.txt ./
RUN /opt/spanwatch/bin/pip install --no-cache-dir --index-url "$TORCH_INDEX" "$(grep ^torch== constraints.txt)"
COPY pyproject.toml README.md LICENSE ./
COPY spanwatch spanwatch
RUN /opt/spanwatch/bin/pip install --no-cache-dir -c constraints.txt .

FROM debian:13-slim
RUN useradd --uid 10001 --create-home --home-dir /var/lib/spanwatch spanwatch
COPY --from=build /opt/spanwatch /opt/spanwatch
ENV PATH=/opt/spanwatch/bin:$PATH
USER 10001
WORKDIR /etc/spanwatch
EXPOSE 9470
ENTRYPOINT ["spanwatch"]
CMD ["run", "--exit-when-stalled"]
