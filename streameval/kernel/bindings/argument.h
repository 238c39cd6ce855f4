// A Python number or plain NumPy array, read in place as a column.
#pragma once

#include <nanobind/nanobind.h>

#include "loops.h"

namespace streameval {

class Argument {
 public:
  // Anything else (a list, a masked or strided array, another dtype) is left for Python to convert.
  explicit Argument(nanobind::handle object) {
    PyObject* value = object.ptr();
    if (PyFloat_Check(value)) {
      hold(PyFloat_AsDouble(value));
    } else if (PyLong_Check(value)) {
      int overflow = 0;
      const long long whole = PyLong_AsLongLongAndOverflow(value, &overflow);
      if (!overflow && -(1LL << 53) <= whole && whole <= 1LL << 53) hold(static_cast<double>(whole));
    } else if (Py_TYPE(value) == array_type || PyType_IsSubtype(Py_TYPE(value), scalar_type)) {
      borrow(value);
    }
  }
  Argument(const Argument&) = delete;
  ~Argument() {
    if (borrowed_) PyBuffer_Release(&view_);
  }

  static void find_numpy() {
    const auto numpy = nanobind::module_::import_("numpy");
    array_type = reinterpret_cast<PyTypeObject*>(nanobind::object(numpy.attr("ndarray")).release().ptr());
    scalar_type = reinterpret_cast<PyTypeObject*>(nanobind::object(numpy.attr("generic")).release().ptr());
  }

  // Makes it one row with this value.
  void hold(double value) {
    scalar_ = value;
    column = {&scalar_, Type::FLOAT64};
    rows = 1;
  }

  bool has(size_t n, size_t columns = 1) const { return column.data && rows == n && width == columns; }
  bool has_floats(size_t n, size_t columns = 1) const {
    return has(n, columns) && (column.type == Type::FLOAT64 || column.type == Type::FLOAT32);
  }

  Column column;
  size_t rows = 0;
  // The values in each row, which are more than one in a matrix.
  size_t width = 1;

 private:
  void borrow(PyObject* value) {
    borrowed_ = PyObject_GetBuffer(value, &view_, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) == 0;
    if (!borrowed_) return PyErr_Clear();
    // A NumPy date or string scalar shows its raw bytes as one dimension.
    const int most_dimensions = Py_TYPE(value) == array_type ? 2 : 0;
    const size_t item_bytes = static_cast<size_t>(view_.itemsize);
    if (view_.ndim > most_dimensions || !read_type(view_.format, item_bytes)) return;
    if (reinterpret_cast<uintptr_t>(view_.buf) % item_bytes != 0) return;
    column.data = view_.buf;
    rows = view_.ndim > 0 ? static_cast<size_t>(view_.shape[0]) : 1;
    width = view_.ndim > 1 ? static_cast<size_t>(view_.shape[1]) : 1;
  }

  bool read_type(const char* format, size_t item_bytes) {
    switch (format[0] != '\0' && format[1] == '\0' ? format[0] : 0) {
      case '?':
      case 'B':
        return column.type = Type::UINT8, true;
      case 'b':
        return column.type = Type::INT8, true;
      case 'i':
      case 'l':
      case 'q':
        return column.type = item_bytes == 4 ? Type::INT32 : Type::INT64, true;
      case 'f':
        return column.type = Type::FLOAT32, true;
      case 'd':
        return column.type = Type::FLOAT64, true;
      default:
        return false;
    }
  }

  static inline PyTypeObject *array_type = nullptr, *scalar_type = nullptr;
  Py_buffer view_;
  bool borrowed_ = false;
  double scalar_ = 0;
};

}  // namespace streameval
