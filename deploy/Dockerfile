# From the root of the checkout:
#   docker build -f deploy/Dockerfile --target server -t naon-server .
#   docker build -f deploy/Dockerfile --target client -t naon-client .

# Runs `naon-order --server` and `naon score --server`. The CPU build of torch keeps it small.
FROM python:3.12-slim AS client
RUN pip install --no-cache-dir torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu
COPY . /src
RUN pip install --no-cache-dir /src && rm -r /src
USER 1000

# NVIDIA's image, plus what `naon export --text` needs. Other models need only NVIDIA's image.
FROM nvcr.io/nvidia/tritonserver:26.08-py3 AS server
ENV PIP_BREAK_SYSTEM_PACKAGES=1 PIP_NO_CACHE_DIR=1
# cuDNN's attention builds a plan for each new shape, and batches have many shapes.
ENV TORCH_CUDNN_SDPA_DEPRIORITIZED=1
COPY . /src
# The image's Python backend is built for the image's NumPy, so that release stays.
RUN pip install "numpy==$(python3 -c 'import numpy; print(numpy.__version__)')" \
        scipy sentencex tokenizers \
    && pip install --no-deps /src \
    && rm -r /src
CMD ["tritonserver", "--model-repository=/models", "--disable-auto-complete-config"]
