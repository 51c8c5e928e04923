// `burnish._core`; python/burnish/_core.pyi describes it.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/version.h"
#include "cli/cli.h"
#include "flows/cluster/node.h"
#include "python/python_host.h"
#include "python/session.h"
#include "workflow/sources/source.h"

namespace burnish::python {
namespace {

void set_error(void* error_type, const char* message) {
  // A path in the message need not be UTF-8.
  const nb::object decoded = nb::steal(PyUnicode_DecodeUTF8(message, std::strlen(message), "backslashreplace"));
  PyErr_SetObject(static_cast<PyObject*>(error_type), decoded.ptr());
}

void translate(const std::exception_ptr& thrown, void* error_type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    set_error(error_type, error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    set_error(error_type, error.what());
  } catch (const Interrupted&) {
    PyErr_SetNone(PyExc_KeyboardInterrupt);
  }
}

template <auto Command>
auto without_gil(const std::vector<nb::bytes>& arguments) {
  std::vector<std::string> strings;
  strings.reserve(arguments.size());
  for (const nb::bytes& argument : arguments) strings.push_back(string_of(argument));
  const nb::gil_scoped_release released;
  PythonHost host;
  return Command(host, strings);
}

std::string serve_cluster(const std::string& request) {
  const nb::gil_scoped_release released;
  PythonHost host;
  return flows::serve_cluster(host, request);
}

std::optional<nb::bytes> checkpoint_folder(const nb::bytes& model, const std::string& revision) {
  PythonHost host;
  const Source source = locate_model(host, string_of(model), revision);
  if (source.kind != Source::Kind::kCheckpoint) return std::nullopt;
  return bytes_of((source.adapter.empty() ? source.path : source.adapter).native());
}

void bind_text_settings(nb::module_& module) {
  nb::class_<TextSettings>(module, "TextSettings")
      .def_rw("max_length", &TextSettings::max_length)
      .def_ro("lower_case", &TextSettings::lower_case)
      .def_ro("truncate_left", &TextSettings::truncate_left)
      .def_ro("prompts", &TextSettings::prompts)
      .def_ro("default_prompt_name", &TextSettings::default_prompt_name)
      .def_ro("include_prompt", &TextSettings::include_prompt)
      .def_ro("truncate_dim", &TextSettings::truncate_dim)
      .def_ro("activation", &TextSettings::activation)
      .def_ro("labels", &TextSettings::labels);
}

}  // namespace

NB_MODULE(_core, module) {
  // A session that a daemon thread still holds at exit is no leak of ours.
  nb::set_leak_warnings(false);
  const nb::handle error_type =
      PyErr_NewExceptionWithDoc("burnish.Error", "Bad input or usage. The message names the cause.", nullptr, nullptr);
  module.attr("Error") = error_type;
  nb::register_exception_translator(translate, error_type.ptr());

  module.attr("__version__") = std::string(version());
  module.def("run_command_line", without_gil<run_command_line>);
  module.def("call_command", without_gil<call_command>);
  module.def("serve_cluster", serve_cluster);
  module.def("check_interrupt", check_interrupt);
  module.def("checkpoint_folder", checkpoint_folder);
  bind_text_settings(module);
  bind_session(module);
}

}  // namespace burnish::python
