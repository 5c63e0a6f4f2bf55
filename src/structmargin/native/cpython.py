"""Functions of CPython's stable interface, for kernels that keep the interpreter lock. Objects go by address."""

from typing import Any

from numba import types

_external: Any = types.ExternalFunction
_word = types.int64  # an address or a size

list_size = _external("PyList_Size", _word(_word))
list_item = _external("PyList_GetItem", _word(_word, _word))
list_append = _external("PyList_Append", types.int32(_word, _word))
new_tuple = _external("PyTuple_New", _word(_word))
tuple_size = _external("PyTuple_Size", _word(_word))
tuple_item = _external("PyTuple_GetItem", _word(_word, _word))
give_to_tuple = _external("PyTuple_SetItem", types.int32(_word, _word, _word))  # which takes the reference
dict_next = _external("PyDict_Next", types.int32(_word, _word, _word, _word))
as_utf8 = _external("PyUnicode_AsUTF8AndSize", _word(_word, _word))
as_double = _external("PyFloat_AsDouble", types.float64(_word))
new_instance = _external("PyType_GenericAlloc", _word(_word, _word))
set_attribute = _external("PyObject_GenericSetAttr", types.int32(_word, _word, _word))
hold = _external("Py_IncRef", types.void(_word))
release = _external("Py_DecRef", types.void(_word))
untrack = _external("PyObject_GC_UnTrack", types.void(_word))
error = _external("PyErr_Occurred", _word())
clear_error = _external("PyErr_Clear", types.void())
