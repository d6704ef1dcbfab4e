# kubectl create secret generic qwick --from-literal=api-key=...
# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [workers.yaml, router.yaml]
configMapGenerator:
  - { name: qwick-proxy, files: [nginx.conf] }
# Build deploy/Dockerfile and deploy/router.Dockerfile, push them, and name them here.
images:
  - { name: qwick, newName: registry.example/qwick, newTag: 0.1.0 }
  - { name: vllm-router, newName: registry.example/vllm-router, newTag: 0.1.17 }
