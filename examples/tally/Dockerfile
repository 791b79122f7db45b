FROM python:3.11-slim
RUN pip install --no-cache-dir --disable-pip-version-check redis==4.3.4
COPY tally /app
USER 999:999
