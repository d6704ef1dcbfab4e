# A StatefulSet, so that each worker keeps its converted model and its prompt cache across restarts.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: qwick-worker
spec:
  serviceName: qwick-worker
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: qwick-worker }
  template:
    metadata:
      labels: { app: qwick-worker }
    spec:
      automountServiceAccountToken: false
      securityContext: { fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch }
      # 5 seconds for the router to notice, 30 for requests to finish, and then the cache is saved.
      terminationGracePeriodSeconds: 70
      containers:
        - name: qwick
          image: qwick
          args:
            - Qwen/Qwen3.5-2B
            - --max-model-len=8192
            - --cache-dir=/data/cache
          env:
            - name: QWICK_API_KEY
              valueFrom:
                secretKeyRef: { name: qwick, key: api-key }
          ports:
            - { name: http, containerPort: 8456 }
          # qwick sizes its threads and its cache by the limits.
          resources:
            limits: { cpu: "4", memory: 4Gi }
          # The first start downloads and converts the model, for which this allows 30 minutes.
          startupProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 5
            failureThreshold: 360
          readinessProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          # It fails if a step is stuck or the model file has changed, and not because the queue is full.
          livenessProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 20
            timeoutSeconds: 10
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          volumeMounts:
            - { name: data, mountPath: /data }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: qwick-worker
spec:
  clusterIP: None
  selector: { app: qwick-worker }
  ports:
    - { name: http, port: 8456, targetPort: http }
