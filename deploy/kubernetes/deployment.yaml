apiVersion: apps/v1
kind: Deployment
metadata:
  name: fovea
spec:
  # No replicas: each apply would undo the autoscaler's choice.
  strategy:
    rollingUpdate: # One pod at a time and none extra, which would wait for a spare GPU.
      maxSurge: 0
      maxUnavailable: 1
  template:
    spec:
      terminationGracePeriodSeconds: 35 # The drain delay, the grace period, and time to exit.
      automountServiceAccountToken: false
      enableServiceLinks: false # A Service's FOVEA_* variables could be taken for settings.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: fovea
      containers:
        - name: server
          image: fovea
          env:
            - name: FOVEA_DEVICES # Without a GPU it exits, where "auto" would run slowly on the CPU.
              value: gpu
            - name: LD_LIBRARY_PATH # Where GKE mounts NVIDIA's driver. It is harmless elsewhere.
              value: /usr/local/nvidia/lib64
            - name: FOVEA_LOG_FORMAT
              value: json
            - name: FOVEA_DRAIN_DELAY
              value: 5s
            - name: FOVEA_GRACE_PERIOD
              value: 25s
          ports:
            - name: grpc
              containerPort: 50051
            - name: metrics
              containerPort: 9090
          resources:
            limits: # Also the requests. The server takes its threads and budgets from these.
              nvidia.com/gpu: 1
              cpu: 8
              memory: 8Gi
          # Plain HTTP, since gRPC probes cannot speak TLS. A new pod builds its kernels first.
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: kernels
              mountPath: /var/cache/fovea
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: kernels
          emptyDir: {}
        - name: tmp
          emptyDir: {}
