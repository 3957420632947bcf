FROM python:3.14-slim AS build
COPY . /source
RUN python -m venv /opt/graphsvc && /opt/graphsvc/bin/pip install --no-cache-dir "/source[llm]"

FROM python:3.14-slim
RUN useradd --uid 10001 --create-home graphsvc && install -d -o graphsvc -g graphsvc -m 700 /data
COPY --from=build /opt/graphsvc /opt/graphsvc
ENV PATH=/opt/graphsvc/bin:$PATH GRAPHSVC_HOME=/data/home GRAPHSVC_CACHE=/data/cache
USER 10001
VOLUME /data
EXPOSE 7410
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
  CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 7410); c.request('GET', '/ready'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["graphsvc", "serve", "--host", "0.0.0.0", "--port", "7410"]
