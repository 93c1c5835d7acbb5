# From the root of the checkout:
#   docker build -f deploy/Dockerfile --target server -t naon-server .
#   docker build -f deploy/Dockerfile --target client -t naon-client .

# Runs the commands with --server. It has no torch, which keeps it small.
FROM python:3.12-slim AS client
ENV PIP_NO_CACHE_DIR=1
COPY . /src
RUN python3 /src/deploy/requirements.py > /src/requirements.txt \
    && pip install -r /src/requirements.txt \
    && pip install --no-deps /src \
    && rm -r /src
USER 1000

# NVIDIA's image, plus what `naon export --text` needs. Other models need only NVIDIA's image.
FROM nvcr.io/nvidia/tritonserver:26.08-py3 AS server
ENV PIP_BREAK_SYSTEM_PACKAGES=1 PIP_NO_CACHE_DIR=1
# cuDNN's attention builds a plan for each new shape, and batches have many shapes.
ENV TORCH_CUDNN_SDPA_DEPRIORITIZED=1
COPY . /src
# The image's Python backend is built for the image's NumPy, so that release stays.
RUN python3 /src/deploy/requirements.py > /src/requirements.txt \
    && pip install -r /src/requirements.txt \
        "numpy==$(python3 -c 'import numpy; print(numpy.__version__)')" \
    && pip install --no-deps /src \
    && rm -r /src
CMD ["tritonserver", "--model-repository=/models", "--disable-auto-complete-config"]
