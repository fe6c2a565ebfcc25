# docker build --tag graphferry:0.1.0 .
# docker build --tag graphferry:0.1.0-cuda --target cuda .
# docker build --tag graphferry:0.1.0-tf-serving --target tf-serving .
#
# Every step works in one folder, so that tools/run_dockerfile_steps.py can repeat it without Docker.
FROM python:3.11-slim-bookworm AS base
WORKDIR /opt/graphferry

FROM base AS source
RUN apt-get update && apt-get install --yes --no-install-recommends g++
RUN python3 -m venv tools && tools/bin/pip install --quiet uv
COPY . source

FROM source AS build-cpu
RUN GF_CUDA=OFF tools/bin/uv build --quiet --python tools/bin/python --out-dir dist source
# Compiled now, since a read-only root cannot keep what Python compiles at each start.
RUN python3 -m venv --without-pip venv \
    && tools/bin/uv pip install --quiet --python venv --compile-bytecode "$(ls dist/*.whl)[storage,text,tracing]"
# Without a working compiler the wheel would still build, with no native library.
RUN venv/bin/graphferry --version | grep 'library: CPU'

FROM source AS build-cuda
RUN tools/bin/uv pip install --quiet --python tools --target cuda 'cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]==13.0.*'
RUN CUDACXX=/opt/graphferry/cuda/nvidia/cu13/bin/nvcc LIBRARY_PATH=/opt/graphferry/cuda/nvidia/cu13/lib GF_CUDA=ON \
    tools/bin/uv build --quiet --python tools/bin/python --out-dir dist source
RUN python3 -m venv --without-pip venv \
    && tools/bin/uv pip install --quiet --python venv --compile-bytecode "$(ls dist/*.whl)[cuda,storage,text,tracing]"
RUN venv/bin/graphferry --version | grep 'library: .*CUDA'

FROM base AS runtime
ENV PATH=/opt/graphferry/venv/bin:$PATH GRAPHFERRY_HOST=0.0.0.0
USER 65532:65532
EXPOSE 8000 8001
ENTRYPOINT ["graphferry"]
CMD ["serve", "--demo"]

# CUDA's libraries come from pip. The container runtime mounts the driver.
FROM runtime AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=build-cuda /opt/graphferry/venv venv

# Starts as tensorflow/serving does, so the container's arguments are tensorflow_model_server's flags.
FROM runtime AS tf-serving
ENV MODEL_NAME=model MODEL_BASE_PATH=/models GRAPHFERRY_HTTP_PORT=8501
EXPOSE 8500 8501
ENTRYPOINT ["graphferry", "tf-serving"]
CMD []
COPY --from=build-cpu /opt/graphferry/venv venv

FROM runtime AS cpu
COPY --from=build-cpu /opt/graphferry/venv venv
