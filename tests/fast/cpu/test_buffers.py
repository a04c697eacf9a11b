from hf_nar.fast.cpu.buffers import Buffers


def test_memory_is_given_out_again_as_zeros_but_not_while_a_view_of_it_lives():
    buffers = Buffers(2)
    first = buffers.zeros(4, 5)
    first += 1
    address, view = first.ctypes.data, first[:2][:, 1:]
    del first
    second = buffers.zeros(4, 5)
    assert second.ctypes.data != address
    assert view.all()
    del view
    third = buffers.zeros(3, 7)
    assert third.ctypes.data == address
    assert third.shape == (3, 7)
    assert not third.any()


def test_memory_that_is_too_small_is_passed_over():
    buffers = Buffers(2)
    buffers.zeros(2)
    assert buffers.zeros(100, 3).shape == (100, 3)
