"""Plain E2B code. The gateway makes a Sandbox for it, which its pod owns."""

from e2b_code_interpreter import Sandbox

with Sandbox.create() as sandbox:
    sandbox.commands.run("seq 1000 >numbers")
    execution = sandbox.run_code("sum(map(int, open('numbers')))")
    print("The sum is", execution.text)
