"""Functions of CPython's stable interface, for kernels that keep the interpreter lock. Objects go by address."""

from numba import types

_word = types.int64  # an address or a size

list_size = types.ExternalFunction("PyList_Size", _word(_word))
list_item = types.ExternalFunction("PyList_GetItem", _word(_word, _word))
list_append = types.ExternalFunction("PyList_Append", types.int32(_word, _word))
new_tuple = types.ExternalFunction("PyTuple_New", _word(_word))
tuple_size = types.ExternalFunction("PyTuple_Size", _word(_word))
tuple_item = types.ExternalFunction("PyTuple_GetItem", _word(_word, _word))
give_to_tuple = types.ExternalFunction("PyTuple_SetItem", types.int32(_word, _word, _word))  # which takes the reference
dict_next = types.ExternalFunction("PyDict_Next", types.int32(_word, _word, _word, _word))
as_utf8 = types.ExternalFunction("PyUnicode_AsUTF8AndSize", _word(_word, _word))
as_double = types.ExternalFunction("PyFloat_AsDouble", types.float64(_word))
new_instance = types.ExternalFunction("PyType_GenericAlloc", _word(_word, _word))
set_attribute = types.ExternalFunction("PyObject_GenericSetAttr", types.int32(_word, _word, _word))
hold = types.ExternalFunction("Py_IncRef", types.void(_word))
release = types.ExternalFunction("Py_DecRef", types.void(_word))
untrack = types.ExternalFunction("PyObject_GC_UnTrack", types.void(_word))
error = types.ExternalFunction("PyErr_Occurred", _word())
clear_error = types.ExternalFunction("PyErr_Clear", types.void())
