#include "flows/openvino.h"

#include <algorithm>

#include "base/temporary_folder.h"
#include "flows/adapters.h"
#include "formats/npz.h"

namespace burnish::flows {
namespace {

std::vector<Port> ports_of(const Field& list) {
  std::vector<Port> ports;
  for (const Field& each : list.items()) {
    Port& port = ports.emplace_back(
        Port{each["name"].string(), {dtype_from_name(each["dtype"].string()).value_or(DType::kOpaque)}});
    if (!each["shape"].present()) continue;
    port.type.shape.emplace();
    for (const int64_t size : each["shape"].integers())
      port.type.shape->push_back(size < 0 ? Dim::unknown() : Dim(size));
  }
  return ports;
}

class OpenVinoRunner : public Worker {
 public:
  OpenVinoRunner(Host& host, const std::filesystem::path& file, int threads)
      : host_(host), model_(Field::object({{"file", file}, {"threads", threads}})) {
    const Field ports = call_adapter(host, "openvino_ports", model_);
    signature_ = {.inputs = ports_of(ports["inputs"]), .outputs = ports_of(ports["outputs"]), .names_bind = false};
  }

  std::string runtime() const override { return "openvino"; }
  std::string device() const override { return "cpu"; }
  const Signature& signature() const override { return signature_; }

  std::vector<double> time(std::span<const NamedTensor> inputs, std::span<const std::string> /*outputs*/,
                           int repeats) const override {
    std::vector<double> seconds;
    std::ranges::transform(call(inputs, repeats).items(), std::back_inserter(seconds),
                           [](const Field& each) { return each.number(); });
    return seconds;
  }

  std::vector<StreamTime> time_stream(const Steps& /*steps*/, int /*repeats*/) const override {
    fail("an OpenVINO model keeps no state here");
  }

 private:
  Field call(std::span<const NamedTensor> inputs, int repeats) const {
    write_npz(inputs, scratch_.path() / "inputs.npz");
    return call_adapter(host_, "openvino_run", model_.with("folder", scratch_.path()).with("repeats", repeats));
  }

  std::vector<Tensor> compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                              const RunOptions& /*options*/) const override {
    call(inputs, 1);
    const std::vector<NamedTensor> all = read_npz(scratch_.path() / "outputs.npz");
    std::vector<Tensor> results(outputs.size());
    std::ranges::transform(outputs, results.begin(), [&](size_t position) { return all.at(position).tensor; });
    return results;
  }

  Host& host_;
  Field model_;
  TemporaryFolder scratch_;
  Signature signature_;
};

}  // namespace

std::unique_ptr<Worker> open_openvino(Host& host, const std::filesystem::path& file, int threads) {
  return std::make_unique<OpenVinoRunner>(host, file, threads);
}

}  // namespace burnish::flows
