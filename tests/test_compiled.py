from ratiorl.compiled import compiled


def test_a_loop_runs_where_nothing_can_be_cached():
    # A function with no source file leaves numba as stuck as a read-only install does.
    assert compiled()(eval("lambda x: x + 1"))(1) == 2
