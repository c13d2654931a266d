# docker build -t stsjax .                          for the CPU
# docker build -t stsjax --build-arg EXTRA=cuda .   for an NVIDIA GPU; CUDA's libraries come as wheels
# The full image has the C++ compiler that wordllama needs on arm64, where it has no wheel.
FROM python:3.13 AS build
ARG EXTRA=""
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY conf conf
COPY stsjax stsjax
# The user cannot write to /opt, so bytecode that is not compiled here is compiled at every start.
RUN python -m venv /opt/stsjax \
    && /opt/stsjax/bin/pip install --no-cache-dir --compile -c requirements.lock ".${EXTRA:+[$EXTRA]}"

FROM python:3.13-slim
COPY --from=build /opt/stsjax /opt/stsjax
# Any user may write here, so that `docker run --user` works. The slim image has no bytecode of its own.
RUN useradd --uid 1000 --create-home stsjax \
    && install -d -m 1777 /cache /workspace \
    && python -m compileall -q /usr/local/lib/python3.13
ENV PATH=/opt/stsjax/bin:$PATH XDG_CACHE_HOME=/cache MPLCONFIGDIR=/cache/matplotlib
USER 1000
WORKDIR /workspace
ENTRYPOINT ["stsjax"]
CMD ["--help"]
