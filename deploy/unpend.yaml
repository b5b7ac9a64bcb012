apiVersion: v1
kind: Namespace
metadata:
  name: unpend
  labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: unpend}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: unpend}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unpend}
subjects: [{kind: ServiceAccount, name: unpend, namespace: unpend}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: unpend}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 20Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: unpend}
spec:
  # One process owns the data.
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app.kubernetes.io/name: unpend}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: unpend}
    spec:
      serviceAccountName: unpend
      # The Service below would otherwise set UNPEND_PORT and the like.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: unpend
        image: unpend
        args: [unpend, serve, --host, 0.0.0.0, --port, "8000", --in-cluster]
        env:
        - {name: UNPEND_KEEP_DAYS, value: "30"}
        envFrom:
        - secretRef: {name: unpend, optional: true}
        ports: [{name: http, containerPort: 8000}]
        resources: {requests: {cpu: 500m, memory: 1Gi}}
        readinessProbe:
          httpGet: {path: /readyz, port: http, httpHeaders: [{name: Host, value: localhost}]}
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /livez, port: http, httpHeaders: [{name: Host, value: localhost}]}
          initialDelaySeconds: 60
          timeoutSeconds: 10
          failureThreshold: 6
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts: [{name: data, mountPath: /data}, {name: tmp, mountPath: /tmp}]
      volumes:
      - {name: data, persistentVolumeClaim: {claimName: unpend}}
      - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: unpend}
spec:
  selector: {app.kubernetes.io/name: unpend}
  ports: [{name: http, port: 80, targetPort: http}]
