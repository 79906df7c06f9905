# A Ray cluster for KubeRay that grows from no GPU workers to eight, and shrinks again.
# Set both images to the one that you pushed, and create the volume claim `gaitbench` first.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: gaitbench
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 120
  headGroupSpec:
    rayStartParams:
      num-cpus: "0" # The head runs the driver, and takes no work.
    template:
      spec:
        securityContext:
          fsGroup: 1000
        containers:
          - name: head
            image: gaitbench
            env:
              - name: GAITBENCH_HOME
                value: /lab/home
            resources:
              limits: { cpu: "8", memory: 32Gi }
            volumeMounts:
              - name: lab
                mountPath: /lab
        volumes:
          - name: lab
            persistentVolumeClaim:
              claimName: gaitbench
  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: worker
              image: gaitbench
              resources:
                limits: { cpu: "8", memory: 32Gi, nvidia.com/gpu: "1" }
