# One replica, since each router keeps its own picture of the workers' caches. It listens on the pod's loopback,
# and clients reach only the proxy beside it.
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
            # It drops a client's key on some routes, and sends this one instead.
            - --api-key=$(QWICK_API_KEY)
            - --service-discovery
            - --service-discovery-namespace=$(NAMESPACE)
            - --service-discovery-port=8456
            - --selector=app=qwick-worker
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: { fieldPath: metadata.namespace }
            - name: QWICK_API_KEY
              valueFrom:
                secretKeyRef: { name: qwick, key: api-key }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          readinessProbe:
            exec:
              command: [python3, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8457/readiness')"]
            timeoutSeconds: 5
            periodSeconds: 5
          livenessProbe:
            exec:
              command: [python3, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8457/liveness')"]
            timeoutSeconds: 5
            initialDelaySeconds: 15
            periodSeconds: 20
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
        - name: proxy
          image: nginxinc/nginx-unprivileged:stable-alpine
          args: [nginx, -c, /tmp/nginx.conf, -g, "daemon off;"]
          env:
            - { name: NGINX_ENVSUBST_OUTPUT_DIR, value: /tmp }
            - name: QWICK_API_KEY
              valueFrom:
                secretKeyRef: { name: qwick, key: api-key }
          ports:
            - { name: http, containerPort: 8456 }
          resources:
            requests: { cpu: 100m, memory: 32Mi }
            limits: { memory: 256Mi }
          readinessProbe:
            tcpSocket: { port: http }
          volumeMounts:
            - { name: proxy-config, mountPath: /etc/nginx/templates/nginx.conf.template, subPath: nginx.conf, readOnly: true }
            - { name: proxy-tmp, mountPath: /tmp }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
      volumes:
        - { name: proxy-config, configMap: { name: qwick-proxy } }
        - { name: proxy-tmp, emptyDir: { medium: Memory } }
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
