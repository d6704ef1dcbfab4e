FROM python:3.12-slim
RUN pip install --no-cache-dir vllm-router==0.1.17
USER 10001:10001
EXPOSE 8456
ENTRYPOINT ["vllm-router", "--host", "0.0.0.0", "--port", "8456"]
