#include "runners/worker_protocol.h"

#include "base/codec.h"

namespace burnish {

BURNISH_FIELDS(Dim::Term, symbols, factor)

inline void transfer_fields(Codec& codec, Dim& dim) {
  bool known = dim.known();
  int64_t offset = dim.offset();
  std::vector<Dim::Term> terms(dim.terms().begin(), dim.terms().end());
  codec(known, offset, terms);
  dim = known ? Dim(offset) : Dim::unknown();
  for (const Dim::Term& term : terms) {
    Dim product = term.factor;
    for (const std::string& symbol : term.symbols) product = product * Dim::symbol(symbol);
    dim = dim + product;
  }
}

inline void transfer_fields(Codec& codec, Tensor& tensor) {
  std::vector<int64_t> sizes(tensor.shape.begin(), tensor.shape.end());
  codec(tensor.dtype, sizes);
  if (codec.reading()) tensor = Tensor::allocate(tensor.dtype, Extents(sizes));
  codec.transfer_bytes(tensor.data, tensor.size_bytes());
}

inline void transfer_fields(Codec& codec, TensorType& type) { codec(type.dtype, type.shape); }

BURNISH_FIELDS(NamedTensor, name, tensor)
BURNISH_FIELDS(IntegerRange, min, max, meaning)
BURNISH_FIELDS(DimLimit, max, meaning)
BURNISH_FIELDS(Port, name, type, range, optional)
BURNISH_FIELDS(Signature, inputs, outputs, dim_limits, names_bind)
BURNISH_FIELDS(Profile::Entry, calls, seconds)
BURNISH_FIELDS(Profile, operators)
BURNISH_FIELDS(EngineOptions, threads, part, fuse, device)
BURNISH_FIELDS(OrtProvider, name, options, required)
BURNISH_FIELDS(OrtOptions, library, providers, session_options, threads, for_checking, profiling)
BURNISH_FIELDS(RunnerSpec, file, engine, ort, emulate)
BURNISH_FIELDS(Placement, provider, operators)
BURNISH_FIELDS(StreamTime, prompt, decoding)

}  // namespace burnish

namespace burnish::worker {

BURNISH_FIELDS(Opened, error, runtime, device, signature, placement)
BURNISH_FIELDS(StatePlace, id, capacity, length)
BURNISH_FIELDS(Call, inputs, outputs, timed_runs, profiled, steps, state)
BURNISH_FIELDS(Reply, error, outputs, seconds, profile, stream_times, state_length)

template <class Message>
std::string encode(Message message) {
  return to_bytes(std::move(message));
}

template <class Message>
Message decode(std::string_view bytes) {
  return from_bytes<Message>(bytes);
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
