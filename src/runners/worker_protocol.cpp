#include "runners/worker_protocol.h"

#include <algorithm>

#include "base/error.h"

namespace burnish::worker {
namespace {

/// Either appends values to a message or fills them from one, so that the fields of each type are listed only once.
class Codec {
 public:
  explicit Codec(std::string& target) : target_(&target) {}
  explicit Codec(std::string_view source) : source_(source) {}

  template <class... Fields>
  void operator()(Fields&... fields) {
    (transfer(fields), ...);
  }

 private:
  bool reading() const { return target_ == nullptr; }

  void expect_bytes(size_t size) const {
    if (reading() && size > source_.size()) fail("a message between Burnish and its worker is damaged");
  }

  void transfer_bytes(void* data, size_t size) {
    expect_bytes(size);
    if (reading()) {
      source_.remove_prefix(source_.copy(static_cast<char*>(data), size));
    } else {
      target_->append(static_cast<const char*>(data), size);
    }
  }

  template <class T>
    requires std::is_arithmetic_v<T> || std::is_enum_v<T>
  void transfer(T& value) {
    transfer_bytes(&value, sizeof(value));
  }

  template <class Sequence>
    requires requires(Sequence sequence) { sequence.resize(0); }
  void transfer(Sequence& items) {
    size_t count = items.size();
    transfer(count);
    expect_bytes(count);
    items.resize(count);
    for (auto& item : items) transfer(item);
  }

  template <class T>
  void transfer(std::optional<T>& value) {
    bool present = value.has_value();
    transfer(present);
    if (present) transfer(value ? *value : value.emplace());
  }

  template <class T>
  void transfer(std::map<std::string, T>& map) {
    std::vector<std::pair<std::string, T>> entries(map.begin(), map.end());
    transfer(entries);
    map = {entries.begin(), entries.end()};
  }

  template <class T>
  void transfer(std::pair<std::string, T>& entry) {
    (*this)(entry.first, entry.second);
  }

  void transfer(std::filesystem::path& path) {
    std::string native = path;
    transfer(native);
    path = native;
  }

  void transfer(Dim& dim) {
    bool known = dim.known();
    int64_t offset = dim.offset();
    std::vector<Dim::Term> terms(dim.terms().begin(), dim.terms().end());
    (*this)(known, offset, terms);
    dim = known ? Dim(offset) : Dim::unknown();
    for (const Dim::Term& term : terms) {
      Dim product = term.factor;
      for (const std::string& symbol : term.symbols) product = product * Dim::symbol(symbol);
      dim = dim + product;
    }
  }

  void transfer(Tensor& tensor) {
    std::vector<int64_t> sizes(tensor.shape.begin(), tensor.shape.end());
    (*this)(tensor.dtype, sizes);
    if (reading()) tensor = Tensor::allocate(tensor.dtype, Extents(sizes));
    transfer_bytes(tensor.data, tensor.size_bytes());
  }

  void transfer(NamedTensor& x) { (*this)(x.name, x.tensor); }
  void transfer(Dim::Term& x) { (*this)(x.symbols, x.factor); }
  void transfer(IntegerRange& x) { (*this)(x.min, x.max, x.meaning); }
  void transfer(DimLimit& x) { (*this)(x.max, x.meaning); }
  void transfer(Port& x) { (*this)(x.name, x.type.dtype, x.type.shape, x.range, x.optional); }
  void transfer(Signature& x) { (*this)(x.inputs, x.outputs, x.dim_limits, x.names_bind); }
  void transfer(Profile::Entry& x) { (*this)(x.calls, x.seconds); }
  void transfer(EngineOptions& x) { (*this)(x.threads, x.part, x.fuse); }
  void transfer(OrtProvider& x) { (*this)(x.name, x.options, x.required); }
  void transfer(OrtOptions& x) {
    (*this)(x.library, x.providers, x.session_options, x.threads, x.for_checking, x.profiling);
  }
  void transfer(RunnerSpec& x) { (*this)(x.file, x.engine, x.ort, x.emulate); }
  void transfer(Placement& x) { (*this)(x.provider, x.operators); }
  void transfer(Opened& x) { (*this)(x.error, x.runtime, x.device, x.signature, x.placement); }
  void transfer(StatePlace& x) { (*this)(x.id, x.capacity, x.length); }
  void transfer(StreamTime& x) { (*this)(x.prompt, x.decoding); }
  void transfer(Call& x) { (*this)(x.inputs, x.outputs, x.timed_runs, x.profiled, x.steps, x.state); }
  void transfer(Reply& x) {
    (*this)(x.error, x.outputs, x.seconds, x.profile.operators, x.stream_times, x.state_length);
  }

  std::string* target_ = nullptr;
  std::string_view source_;
};

}  // namespace

template <class Message>
std::string encode(Message message) {
  std::string bytes;
  Codec{bytes}(message);
  return bytes;
}

template <class Message>
Message decode(std::string_view bytes) {
  Message message;
  Codec{bytes}(message);
  return message;
}

template std::string encode(RunnerSpec);
template std::string encode(Opened);
template std::string encode(Call);
template std::string encode(Reply);
template RunnerSpec decode(std::string_view);
template Opened decode(std::string_view);
template Call decode(std::string_view);
template Reply decode(std::string_view);

}  // namespace burnish::worker
