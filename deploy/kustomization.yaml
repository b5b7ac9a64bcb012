# Unpend inside the cluster that it watches: kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: unpend
resources: [clusterrole.yaml, unpend.yaml]
images:
# Build the Dockerfile, push it, and name it here.
- {name: unpend, newName: registry.example.com/unpend, newTag: "0.1.0"}
