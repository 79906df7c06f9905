# One image for the head and the workers. Build it in the root of the repository:
#
#   docker build -f examples/cluster/Dockerfile -t gaitbench .
#
# torch's wheels bring their own CUDA libraries, so the image needs none.
FROM python:3.11-slim
COPY . /source
# KubeRay's health checks and autoscaler need the extras of ray[default].
RUN pip install --no-cache-dir "/source[postgres]" "ray[default]" && rm -r /source
RUN useradd --create-home --uid 1000 gaitbench
USER 1000
WORKDIR /home/gaitbench
# With this file in its HOME, Ray doesn't ask cloud metadata addresses who it is.
RUN echo '{}' >ray_bootstrap_config.yaml
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
