"""The code interpreter, with the newest SDK."""

import base64
import threading

import pytest
from e2b import NotFoundException, SandboxException, TimeoutException
from e2b_code_interpreter import Sandbox


@pytest.fixture(scope="module")
def sandbox():
    return Sandbox.create(timeout=1800, envs={"WORD": "from create"})


def chart_of(sandbox, code):
    execution = sandbox.run_code(f"import matplotlib.pyplot as plt\n{code}\nplt.show()")
    assert not execution.error, execution.error
    [result] = execution.results
    assert base64.b64decode(result.png).startswith(b"\x89PNG")
    return result.chart


def test_variables_stay_and_output_comes_in_its_stream(sandbox):
    first = sandbox.run_code("import os, sys\nx = 6\nprint('a\u2028b')\nprint('oh', end='', file=sys.stderr)")
    assert (first.logs.stdout, first.logs.stderr, first.results) == (["a\u2028b\n"], ["oh"], [])
    second = sandbox.run_code("!pwd\nx * 7")
    assert (second.text, second.logs.stdout) == ("42", ["/home/user\n"])
    assert second.execution_count == first.execution_count + 1
    assert sandbox.run_code("os.getenv('WORD')", envs={"WORD": "once"}).text == "once"
    assert sandbox.run_code("os.getenv('WORD')").text == "from create"
    assert len("".join(sandbox.run_code("print('x' * 2_000_000)").logs.stdout)) == 2_000_001


def test_values_come_in_their_formats(sandbox):
    assert sandbox.run_code("{'a': [1, float('nan')]}").results[0].json == {"a": [1, None]}
    table = sandbox.run_code("import pandas; pandas.DataFrame({'a': [1, 2]})").results[0]
    assert table.data == {"a": [1, 2]} and "<table" in table.html
    shown, main = sandbox.run_code("from PIL import Image; display(Image.new('RGB', (2, 2))); 1").results
    assert shown.png and not shown.is_main_result and main.is_main_result


def test_a_figure_comes_as_an_image_and_as_its_data(sandbox):
    line = chart_of(sandbox, "plt.plot([1, 2], [3, 4], label='speed'); plt.xlabel('Time (s)'); plt.title('Run')")
    assert (line.type, line.title, line.x_unit, line.y_label) == ("line", "Run", "s", None)
    assert (line.elements[0].label, line.elements[0].points) == ("speed", [(1, 3), (2, 4)])
    dated = chart_of(sandbox, "import datetime; plt.plot([datetime.date(2030, 1, day) for day in (1, 9)], ['a', 'b'])")
    assert (dated.x_scale, dated.y_scale, dated.elements[0].points[1]) == (
        "datetime",
        "categorical",
        ("2030-01-09", "b"),
    )

    code = """
        _, (a, b, c, d) = plt.subplots(1, 4)
        a.barh(['x', 'y'], [5, 7]); b.pie([1, 3], labels=['p', 'q']); c.scatter([1], [2]); d.boxplot([1, 2, 3, 4, 50])
    """
    bars, pie, scatter, boxes = chart_of(sandbox, "\n".join(line.strip() for line in code.splitlines())).elements
    assert [(bar.label, bar.value) for bar in bars.elements] == [("x", 5), ("y", 7)]
    assert [(piece.label, round(piece.angle)) for piece in pie.elements] == [("p", 90), ("q", 270)]
    assert scatter.elements[0].points == [(1, 2)]
    assert (boxes.elements[0].median, boxes.elements[0].max, boxes.elements[0].outliers) == (3, 4, [50])


def test_an_error_is_reported_and_so_is_a_kernel_that_dies(sandbox):
    error = sandbox.run_code("1 / 0").error
    assert (error.name, error.value) == ("ZeroDivisionError", "division by zero") and "1 / 0" in error.traceback
    assert sandbox.run_code("def").error.name == "SyntaxError"
    context = sandbox.create_code_context()
    assert sandbox.run_code("import os; os._exit(0)", context=context).error.name == "KernelDied"
    assert sandbox.run_code("1", context=context).text == "1"
    with pytest.raises(SandboxException, match="run it as a command"):
        sandbox.run_code("1", language="r")


def test_contexts_are_apart_and_can_be_restarted_and_removed(sandbox):
    sandbox.run_code("shared = 1")
    context = sandbox.create_code_context(cwd="/home/user/project")
    assert sandbox.list_code_contexts()[-1] == context
    assert sandbox.run_code("own = 1; shared", context=context).error.name == "NameError"
    assert sandbox.run_code("import os; os.getcwd()", context=context).text == "/home/user/project"
    sandbox.restart_code_context(context)
    assert sandbox.run_code("own", context=context).error.name == "NameError"
    sandbox.remove_code_context(context)
    with pytest.raises(NotFoundException):
        sandbox.run_code("1", context=context)


def test_bash_and_javascript_keep_their_variables_too(sandbox):
    sandbox.run_code("x=6", language="bash")
    execution = sandbox.run_code("echo $((x * 7)) $WORD; false", language="bash", envs={"WORD": "it's"})
    assert (execution.logs.stdout, execution.error.value) == (["42 it's\n"], "1")

    # The emulator's sandboxes have only the programs in the host's /usr, and in the folder of its Python.
    node = Sandbox.create(envs={"PATH": "/.emulator/python/bin:/usr/bin:/bin"})
    node.run_code("const x = await Promise.resolve(6)", language="js")
    execution = node.run_code("console.log(require('node:path').sep); x * 7", language="js")
    assert (execution.logs.stdout, execution.text) == (["/\n"], "42")
    assert node.run_code("null.x", language="js").error.name == "TypeError"
    assert node.run_code("const y: number = 1; y + 1", language="ts").text == "2"


def test_a_timeout_interrupts_the_code_and_keeps_the_variables(sandbox):
    sandbox.run_code("import time; kept = 1")
    with pytest.raises(TimeoutException):
        sandbox.run_code("time.sleep(600)", timeout=1)
    assert sandbox.run_code("kept").text == "1"


def test_code_whose_sandbox_is_killed_is_no_success():
    sandbox = Sandbox.create()
    kill = threading.Thread(target=sandbox.kill)
    with pytest.raises(TimeoutException):
        sandbox.run_code("import time; print('begun'); time.sleep(600)", on_stdout=lambda _: kill.start())
    kill.join()
