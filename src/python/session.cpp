#include "python/session.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "base/error.h"
#include "python/arrays.h"
#include "python/python_host.h"
#include "runners/provider_runner.h"
#include "workflow/calls/batch.h"
#include "workflow/host/printable.h"
#include "workflow/sessions/session.h"

namespace burnish::python {
namespace {

using namespace nb::literals;
using Providers = std::vector<std::pair<std::string, std::map<std::string, std::string>>>;

void open(OpenModel* self, const nb::bytes& model, int threads, const std::string& device, const std::string& part,
          const Providers& providers, const std::string& revision, const std::string& task, const nb::bytes& adapter) {
  SessionOptions options{.revision = revision,
                         .task = task,
                         .adapter = string_of(adapter),
                         .part = part,
                         .device = device,
                         .threads = threads};
  for (const auto& [name, settings] : providers) options.providers.push_back({name, settings});
  const std::string name = string_of(model);
  const nb::gil_scoped_release released;
  OpenModel opened;
  opened.source = locate_for(opened.host, name, options);
  opened.parts = open_generating_parts(opened.host, opened.source, options);
  if (opened.parts.size() == 1) opened.source = opened.parts.front().source;
  new (self) OpenModel(std::move(opened));
}

// A name in a file need not be UTF-8, and must come back as it went out.
constexpr const char* kKeepBytes = "surrogateescape";

nb::object text_of(const std::string& name) {
  return nb::steal(PyUnicode_DecodeUTF8(name.data(), std::ssize(name), kKeepBytes));
}

std::string name_of(nb::handle name) {
  if (!nb::isinstance<nb::str>(name)) fail("a name must be a string, not {}", nb::repr(name).c_str());
  const nb::bytes bytes = nb::steal<nb::bytes>(PyUnicode_AsEncodedString(name.ptr(), "utf-8", kKeepBytes));
  if (bytes.is_valid()) return string_of(bytes);
  PyErr_Clear();
  fail("the name {} is not valid text", nb::repr(name).c_str());
}

// As in ONNX Runtime, those that have a preset are not listed.
std::vector<Port> required_inputs(const OpenModel& session) {
  std::vector<Port> inputs = session.only_runner().signature().inputs;
  std::erase_if(inputs, [](const Port& input) { return input.optional; });
  return inputs;
}

Tensor input_of(const Signature& signature, const std::string& name, nb::handle value) {
  if (std::optional<Tensor> tensor = borrow_array(value)) return std::move(*tensor);
  const auto port = std::ranges::find(signature.inputs, name, &Port::name);
  if (port == signature.inputs.end()) return {};  // The runner refuses it by its name.
  const nb::object array =
      nb::module_::import_("burnish._arrays").attr("as_input")(printable(name), value, to_string(port->type.dtype));
  std::optional<Tensor> tensor = tensor_of(array);
  if (!tensor)
    fail("the input '{}' must be {}, but it is {}", name, port->type.dtype, nb::str("{.dtype}").format(array).c_str());
  return std::move(*tensor);
}

nb::list run(const OpenModel& session, nb::handle output_names, nb::handle feeds, nb::handle run_options) {
  if (!run_options.is_none()) fail("run_options are not supported, and must be None");
  std::vector<std::string> outputs;
  if (!output_names.is_none() && !nb::try_cast(output_names, outputs)) {
    fail("output_names must be a list of names or None, not {}", nb::repr(output_names).c_str());
  }
  if (!nb::isinstance<nb::dict>(feeds) && !nb::hasattr(feeds, "keys")) {
    fail("the inputs must be a dict of arrays by name, not {}", nb::inst_name(feeds).c_str());
  }
  std::vector<NamedTensor> inputs;
  for (const nb::handle key : feeds) {
    std::string name = name_of(key);
    Tensor tensor = input_of(session.only_runner().signature(), name, nb::object(feeds[key]));
    inputs.push_back({std::move(name), std::move(tensor)});
  }

  std::vector<Tensor> results;
  {
    const nb::gil_scoped_release released;
    results = session.only_runner().run(inputs, outputs);
  }
  nb::list arrays;
  for (Tensor& result : results) arrays.append(array_of(std::move(result)));
  return arrays;
}

nb::dict padded_feeds(const OpenModel& session, nb::handle encodings, const TextSettings& settings) {
  nb::dict feeds;
  for (auto& [name, tensor] : padded_batch(session.only_runner().signature(), tokens_of(encodings), settings)) {
    feeds[name.c_str()] = array_of(std::move(tensor));
  }
  return feeds;
}

std::vector<std::string> started_providers(const OpenModel& session) {
  const auto* runner = dynamic_cast<const ProviderRunner*>(&session.runner());
  return runner == nullptr ? std::vector<std::string>() : runner->providers();
}

// As ONNX spells it.
std::string type_of_port(const Port& port) {
  const DType dtype = port.type.dtype;
  return text("tensor({})", dtype == DType::kFloat32   ? "float"
                            : dtype == DType::kFloat64 ? "double"
                                                       : to_string(dtype));
}

nb::list shape_of_port(const Port& port) {
  nb::list shape;
  for (const Dim& dim : port.type.shape.value_or(Shape())) {
    shape.append(dim.value() ? nb::cast(*dim.value()) : dim.known() ? text_of(to_string(dim)) : nb::none());
  }
  return shape;
}

}  // namespace

const Runner& OpenModel::only_runner() const {
  if (parts.size() == 1) return runner();
  fail("'{}' has several parts, so call generate, or open one of them, as with part='encoder_model'", source.path);
}

void bind_session(nb::module_& module) {
  nb::class_<Port>(module, "Port", "An input or output of a model, described as ONNX Runtime does.")
      .def_prop_ro("name", [](const Port& port) { return text_of(port.name); })
      .def_prop_ro("type", type_of_port)
      .def_prop_ro("shape", shape_of_port)
      .def("__repr__", [](const Port& port) {
        return text("Port(name='{}', type='{}', shape={})", printable(port.name), type_of_port(port),
                    nb::repr(shape_of_port(port)).c_str());
      });

  nb::class_<OpenModel> session(module, "Session");
  session.def("__init__", open)
      .def("run", run, "output_names"_a.none(), "input_feed"_a.none(), "run_options"_a.none() = nb::none(),
           "The named outputs, or all for None, as a list of arrays. Several threads may call it at once.")
      .def("get_inputs", required_inputs)
      .def("get_outputs", [](const OpenModel& self) { return self.only_runner().signature().outputs; })
      .def("get_providers", started_providers,
           "Those of ONNX Runtime's providers that started, in order and with the CPU's last. The engine has none.")
      .def_prop_ro("runtime", [](const OpenModel& self) { return self.runner().runtime(); })
      .def_prop_ro("device", [](const OpenModel& self) { return self.runner().device(); })
      .def("_text_settings",
           [](const OpenModel& self) { return text_settings_for(self.only_runner().signature(), self.source.folder); })
      .def("_tokenizer_json", [](const OpenModel& self) { return bytes_of(tokenizer_json(text_folder(self.source))); })
      .def_prop_ro("_warning", [](const OpenModel& self) { return printable(self.parts.back().warning); })
      .def("_path", [](const OpenModel& self) { return bytes_of(self.source.path.native()); })
      .def("_folder", [](const OpenModel& self) { return bytes_of(self.source.folder.native()); })
      .def("_padded_feeds", padded_feeds);
  bind_generation(module, session);
}

}  // namespace burnish::python
