# Serves a model folder. docs/serving.md says how to run it.
FROM python:3.14-slim
WORKDIR /protoedit
COPY constraints.txt serving.txt ./
RUN pip install --no-cache-dir --constraint constraints.txt --requirement serving.txt
COPY . .
RUN pip install --no-cache-dir --no-deps . && install --directory --owner nobody /feedback
USER nobody
VOLUME /feedback
EXPOSE 8000
ENTRYPOINT ["protoedit", "serve", "--host", "0.0.0.0", "--port", "8000", "--model", "/model", "--feedback", "/feedback"]
