FROM python:3.13.18-slim-trixie AS base
# numba loads only what was compiled for the same CPU, so the kernels are for any CPU of this architecture.
ENV PATH=/opt/stream-cluster/bin:$PATH \
    NUMBA_CPU_NAME=generic

FROM base AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/stream-cluster \
    && /opt/stream-cluster/bin/pip install --no-cache-dir --only-binary :all: --constraint constraints.txt . \
    && /opt/stream-cluster/bin/pip uninstall --yes pip \
    && find /opt/stream-cluster -type d -name tests -prune -exec rm -r {} +
# -P imports the installed package, not the source in this folder.
RUN python -P -c "from stream_cluster.models.compiling import compile_kernels; compile_kernels()"

FROM base
COPY --from=build /opt/stream-cluster /opt/stream-cluster
# This user has no home folder, where numba would start an empty cache.
USER 10001:10001
EXPOSE 9464
ENTRYPOINT ["stream-cluster"]
CMD ["run"]
