apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent-amd
  namespace: rookery-rigs
spec:
  minReadySeconds: 60
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels: {app.kubernetes.io/name: rookery-agent-amd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rookery-agent-amd}
    spec:
      # Only on nodes that you have labelled: the agent takes all of a node's GPUs.
      nodeSelector: {rookery-gpu: amd}
      tolerations:
        - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsUser: 7420
        runAsGroup: 7420
        supplementalGroups: [44] # the group that owns /dev/kfd on your nodes
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # The kubelet makes the node's folder for root.
        - name: prepare
          image: rookery-agent-amd
          command: [chown, "7420:7420", /var/lib/rookery-agent]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/rookery-agent}
      containers:
        - name: agent
          image: rookery-agent-amd
          envFrom:
            - configMapRef: {name: agent}
          env:
            - {name: ROOKERY_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          startupProbe:
            exec: {command: [rookery-agent, health]}
            timeoutSeconds: 10
            failureThreshold: 30
          livenessProbe:
            exec: {command: [rookery-agent, health]}
            periodSeconds: 20
            timeoutSeconds: 10
          resources:
            requests: {cpu: 250m, memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            privileged: true # for /dev/kfd and /dev/dri, whatever the number of GPUs
          volumeMounts:
            - {name: state, mountPath: /var/lib/rookery-agent}
            - {name: token, mountPath: /etc/rookery, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: state, hostPath: {path: /var/lib/rookery-agent, type: DirectoryOrCreate}}
        - {name: token, secret: {secretName: join-token}}
        - {name: tmp, emptyDir: {}}
