# One image for every service. Build it from the repository's root.
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/hemastream \
    && /opt/hemastream/bin/pip install --no-cache-dir --constraint constraints.txt ".[postgresql,s3]"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --no-create-home --home-dir /data hemastream \
    && install --directory --owner hemastream --mode 700 /data
COPY --from=build /opt/hemastream /opt/hemastream
ENV PATH=/opt/hemastream/bin:$PATH \
    HEMASTREAM_DATA_DIR=/data \
    HEMASTREAM_METRICS_HOST=0.0.0.0 \
    HEMASTREAM_METRICS_PORT=9400 \
    NUMBA_CACHE_DIR=/data/.cache/numba
USER 10001
WORKDIR /data
VOLUME /data
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:9400/healthz')"]
ENTRYPOINT ["hemastream"]
CMD ["run"]
