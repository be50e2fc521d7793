# Headless, so that its name lists every ready pod. A cluster IP balances connections, and would pin
# each gRPC client to one pod.
apiVersion: v1
kind: Service
metadata:
  name: fovea
spec:
  clusterIP: None
  ports:
    - name: grpc
      port: 50051
      targetPort: grpc
      appProtocol: kubernetes.io/h2c
