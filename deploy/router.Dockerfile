FROM python:3.12-slim
RUN pip install --no-cache-dir vllm-router==0.1.17
USER 10001:10001
# Its routes need no key, so only a proxy in the same network namespace may reach it.
ENTRYPOINT ["vllm-router", "--host=127.0.0.1", "--port=8457"]
