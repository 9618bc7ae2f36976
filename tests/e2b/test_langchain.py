"""langchain-e2b: LangChain's standard suite for sandboxes, and a deep agent with a scripted model."""

import pytest
from deepagents import create_deep_agent
from e2b import Sandbox
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_e2b import E2BSandbox
from langchain_tests.integration_tests import SandboxIntegrationTests


@pytest.mark.anyio
class TestStandardSuite(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    def sandbox(self):
        with Sandbox.create(timeout=1800) as sandbox:
            yield E2BSandbox(sandbox=sandbox)


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def test_an_agent_writes_a_program_and_runs_it(sandbox):
    calls = [
        {"name": "write_file", "args": {"file_path": "/home/user/main.py", "content": "print(6 * 7)"}, "id": "1"},
        {"name": "execute", "args": {"command": "python3 main.py"}, "id": "2"},
    ]
    model = Scripted(messages=iter([*(AIMessage("", tool_calls=[call]) for call in calls), AIMessage("done")]))
    agent = create_deep_agent(model=model, backend=E2BSandbox(sandbox=sandbox))
    messages = agent.invoke({"messages": [{"role": "user", "content": "Multiply."}]})["messages"]
    assert messages[-2].content.startswith("42\n")
