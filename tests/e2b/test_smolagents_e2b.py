"""smolagents' own executor for E2B, with a scripted model."""

from e2b import Sandbox
from smolagents import ChatMessage, CodeAgent, MessageRole, Model


class Scripted(Model):
    def __init__(self, *steps):
        super().__init__(model_id="scripted")
        self.steps = iter(steps)

    def generate(self, messages, **options):
        return ChatMessage(role=MessageRole.ASSISTANT, content=f"<code>\n{next(self.steps)}\n</code>")


def test_an_agent_keeps_state_survives_an_error_and_answers():
    model = Scripted(
        "import socket\nhalf = start + 1\nprint(socket.gethostname())",
        "half / 0",
        "final_answer({'answer': half * 2})",
    )
    with CodeAgent(tools=[], model=model, executor_type="e2b", max_steps=3) as agent:
        assert agent.run("Double it.", additional_args={"start": 20}) == {"answer": 42}
    _task, printed, failed, _answered = agent.memory.steps
    assert "sandbox\n" in printed.observations
    assert "ZeroDivisionError" in str(failed.error)
    assert Sandbox.list().next_items() == []
