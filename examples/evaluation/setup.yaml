# An evaluation of 200 tasks. Four of them crash the solver, five fail at their first try, and all but those four get a score:
#
#   kubectl apply -f examples/evaluation/setup.yaml
#   kubectl wait --for=condition=Ready --timeout=15m lsnap/solver && kubectl delete lsb/solver-builder
#   kubectl lizard batch medians --from solver --items examples/evaluation/tasks.jsonl --parallelism 20 --retries 1 || echo "Some tasks have failed"
#   kubectl lizard results medians -o csv
#   kubectl lizard delete medians && kubectl delete lsnap/solver ltpl/solver    # the snapshot bills until then
apiVersion: sandbox.lizard.build/v1alpha1
kind: Sandbox
metadata:
  name: solver-builder
spec:
  # Every task gets this size too.
  size: mini
  lifetime: 30m
  files:
    - path: /tmp/solve.py
      content: |
        import json, os, sys

        with open("/lizard/item.json") as file:
            task = json.load(file)
        if task.get("flaky") and os.environ["LIZARD_ITEM_ATTEMPT"] == "1":
            sys.exit("the model's API timed out")

        # The solver under test. It is wrong for an even count of numbers, and crashes for none.
        answer = sorted(task["numbers"])[len(task["numbers"]) // 2]

        print(task["name"], "answers", answer)
        with open("/app/score.json", "w") as file:
            json.dump(int(answer == task["answer"]), file)
  # Install here what every task needs, so that none of them has to.
  setup:
    - mkdir /app && mv /tmp/solve.py /app/
---
apiVersion: sandbox.lizard.build/v1alpha1
kind: SandboxSnapshot
metadata:
  name: solver
spec:
  sandboxRef:
    name: solver-builder
---
apiVersion: sandbox.lizard.build/v1alpha1
kind: SandboxTemplate
metadata:
  name: solver
spec:
  sandbox:
    source:
      snapshotRef:
        name: solver
    # The most that one try can cost, if the solver hangs.
    lifetime: 10m
    network:
      egress: None
    workingDir: /app
    command: [python3, solve.py]
    outputs:
      - name: score
        path: /app/score.json
