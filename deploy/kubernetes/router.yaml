# One replica, since each router keeps its own picture of the workers' caches.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: qwick-router
spec:
  replicas: 1
  selector:
    matchLabels: { app: qwick-router }
  template:
    metadata:
      labels: { app: qwick-router }
    spec:
      serviceAccountName: qwick-router
      containers:
        - name: router
          image: vllm-router
          args:
            - --policy=cache_aware
            - --health-check-interval-secs=2
            - --health-failure-threshold=1
            - --cb-failure-threshold=2
            - --cb-timeout-duration-secs=10
            - --worker-startup-check-interval=1
            - --service-discovery
            - --service-discovery-namespace=$(NAMESPACE)
            - --service-discovery-port=8456
            - --selector=app=qwick-worker
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: { fieldPath: metadata.namespace }
          ports:
            - { name: http, containerPort: 8456 }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          readinessProbe:
            httpGet: { path: /readiness, port: http }
            periodSeconds: 5
          livenessProbe:
            httpGet: { path: /liveness, port: http }
            initialDelaySeconds: 15
            periodSeconds: 20
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
---
apiVersion: v1
kind: Service
metadata:
  name: qwick
spec:
  selector: { app: qwick-router }
  ports:
    - { name: http, port: 8456, targetPort: http }
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: qwick-router
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: qwick-router
rules:
  - { apiGroups: [""], resources: [pods], verbs: [get, list, watch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: qwick-router
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: qwick-router }
subjects:
  - { kind: ServiceAccount, name: qwick-router }
