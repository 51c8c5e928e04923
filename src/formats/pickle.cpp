// A pickle is a program for a stack machine. The instructions are named as in Python's pickletools.
#include "formats/pickle.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "base/error.h"

namespace burnish {
namespace {

using enum Pickled::Kind;

enum Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8A,
  kShortBinUnicode = 0x8C,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
};

void expect(bool satisfied) {
  if (!satisfied) fail("its pickle is damaged");
}

class Machine {
 public:
  Machine(std::string_view bytes, FunctionRef<bool(std::string_view)> allowed, std::deque<Pickled>& objects)
      : rest_(bytes), allowed_(allowed), objects_(objects) {}

  const Pickled* run() {
    for (auto opcode = take<uint8_t>(); opcode != kStop; opcode = take<uint8_t>()) step(opcode);
    return pop();
  }

 private:
  void step(uint8_t opcode) {
    switch (opcode) {
      case kProto: take<uint8_t>(); break;
      case kFrame: take<uint64_t>(); break;
      case kMark: marks_.push_back(stack_.size()); break;
      case kBinFloat: take<double>(); [[fallthrough]];
      case kNone: push({}); break;
      case kNewTrue:
      case kNewFalse: push({kInteger, opcode == kNewTrue ? 1 : 0}); break;
      case kBinInt: push({kInteger, take<int32_t>()}); break;
      case kBinInt1: push({kInteger, take<uint8_t>()}); break;
      case kBinInt2: push({kInteger, take<uint16_t>()}); break;
      case kLong1: push({kInteger, take_long()}); break;
      case kBinString:
      case kBinUnicode: push({.kind = kText, .text = std::string(take_bytes(take<uint32_t>()))}); break;
      case kShortBinString:
      case kShortBinUnicode: push({.kind = kText, .text = std::string(take_bytes(take<uint8_t>()))}); break;
      case kEmptyTuple:
      case kEmptyList: push({kSequence}); break;
      case kEmptyDict: push({kMapping}); break;
      case kTuple: push({.kind = kSequence, .items = pop_many(marked())}); break;
      case kTuple1:
      case kTuple2:
      case kTuple3: push({.kind = kSequence, .items = pop_many(opcode - kTuple1 + 1)}); break;
      case kAppend: extend(1); break;
      case kSetItem: extend(2); break;
      case kAppends:
      case kSetItems: extend(marked()); break;
      case kBinPut: remember(take<uint8_t>()); break;
      case kLongBinPut: remember(take<uint32_t>()); break;
      case kMemoize: remember(memo_.size()); break;
      case kBinGet: recall(take<uint8_t>()); break;
      case kLongBinGet: recall(take<uint32_t>()); break;
      case kGlobal: {
        const std::string_view module = take_line();
        push_name(module, take_line());
        break;
      }
      case kStackGlobal: {
        const std::string& name = pop()->as_text();
        push_name(pop()->as_text(), name);
        break;
      }
      case kReduce: {
        const Pickled* arguments = pop();
        push({.kind = kCall, .text = pop()->as_name(), .arguments = arguments});
        break;
      }
      case kBinPersId: push({.kind = kReference, .arguments = pop()}); break;
      case kBuild: pop(); break;  // An object's attributes, such as a state dict's _metadata.
      default: fail("its pickle has the instruction 0x{:02x}, which plain tensors do not need", opcode);
    }
  }

  std::string_view take_bytes(size_t size) {
    expect(size <= rest_.size());
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  template <class T>
  T take() {
    T value;
    std::ranges::copy(take_bytes(sizeof(T)), reinterpret_cast<char*>(&value));
    return value;
  }

  std::string_view take_line() {
    const std::string_view line = take_bytes(rest_.find('\n'));
    take_bytes(1);
    return line;
  }

  // In two's complement, of any length.
  int64_t take_long() {
    const std::string_view digits = take_bytes(take<uint8_t>());
    expect(digits.size() <= sizeof(int64_t));
    int64_t value = !digits.empty() && (digits.back() & 0x80) != 0 ? -1 : 0;
    std::memcpy(&value, digits.data(), digits.size());
    return value;
  }

  void push(Pickled object) { stack_.push_back(&objects_.emplace_back(std::move(object))); }

  void push_name(std::string_view module, std::string_view name) {
    std::string whole = text("{}.{}", module, name);
    if (!allowed_(whole)) {
      fail("its pickle names '{}', which plain tensors do not need; Burnish runs no pickled code", whole);
    }
    push({.kind = kName, .text = std::move(whole)});
  }

  Pickled* top() const {
    expect(!stack_.empty());
    return stack_.back();
  }

  const Pickled* pop() { return pop_many(1).front(); }

  std::vector<const Pickled*> pop_many(size_t count) {
    expect(count <= stack_.size());
    std::vector<const Pickled*> items(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  // How many objects are above the latest mark, which this removes.
  size_t marked() {
    expect(!marks_.empty() && marks_.back() <= stack_.size());
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  void extend(size_t count) {
    for (const Pickled* item : pop_many(count)) top()->items.push_back(item);
  }

  void remember(size_t slot) { memo_[slot] = top(); }

  void recall(size_t slot) {
    expect(memo_.contains(slot));
    stack_.push_back(memo_[slot]);
  }

  std::string_view rest_;
  FunctionRef<bool(std::string_view)> allowed_;
  std::deque<Pickled>& objects_;
  std::vector<Pickled*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<size_t, Pickled*> memo_;
};

}  // namespace

int64_t Pickled::as_integer() const {
  expect(kind == kInteger);
  return integer;
}

const std::string& Pickled::as_text() const {
  expect(kind == kText);
  return text;
}

const std::string& Pickled::as_name() const {
  expect(kind == kName);
  return text;
}

std::vector<int64_t> Pickled::as_integers() const {
  expect(kind == kSequence);
  std::vector<int64_t> integers;
  integers.reserve(items.size());
  for (const Pickled* item : items) integers.push_back(item->as_integer());
  return integers;
}

const Pickled& Pickled::at(size_t index) const {
  expect(kind == kSequence && index < items.size());
  return *items[index];
}

Pickle::Pickle(std::string_view bytes, FunctionRef<bool(std::string_view)> allowed)
    : root_(Machine(bytes, allowed, objects_).run()) {}

}  // namespace burnish
