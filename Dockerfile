FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY scheduling scheduling
COPY webapp webapp
COPY templates templates
COPY static static
RUN python -m venv /src/.tools && /src/.tools/bin/pip install --no-cache-dir --quiet uv==0.13.15
RUN UV_PROJECT_ENVIRONMENT=/opt/unpend /src/.tools/bin/uv sync --locked --no-dev --no-editable --no-cache --extra s3 --python python

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home unpend && install -d -o unpend -m 700 /data && install -d -o unpend /secrets
COPY --from=build /opt/unpend /opt/unpend
ENV PATH=/opt/unpend/bin:$PATH UNPEND_DATA_DIR=/data PYTHONUNBUFFERED=1
USER 10001
EXPOSE 8000
CMD ["unpend", "serve", "--host", "0.0.0.0", "--port", "8000"]
