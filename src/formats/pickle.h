#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"

namespace burnish {

/// One object of a pickle, as inert data: a call is described, and never made.
struct Pickled {
  enum class Kind : uint8_t {
    kOther,      ///< None or a float
    kInteger,    ///< Or a boolean
    kText,       ///< In `text`
    kSequence,   ///< A tuple or a list, in `items`
    kMapping,    ///< A dict, with keys and values in turn in `items`
    kName,       ///< Of a class or function, as "module.name" in `text`
    kCall,       ///< Of the name in `text` on the `arguments`; what was then put into the result is in `items`
    kReference,  ///< To something outside the pickle, described by the `arguments`
  };

  Kind kind = Kind::kOther;
  int64_t integer = 0;
  std::string text;
  std::vector<const Pickled*> items;
  const Pickled* arguments = nullptr;

  // These fail when it is of another kind.
  int64_t as_integer() const;
  const std::string& as_text() const;
  const std::string& as_name() const;
  std::vector<int64_t> as_integers() const;
  /// An item of a sequence.
  const Pickled& at(size_t index) const;
};

/// The part of Python's pickle format, protocols 2 to 5, that plain data and calls need.
class Pickle {
 public:
  /// Fails at the first name that is not `allowed`, and on any other part of the format.
  Pickle(std::string_view bytes, FunctionRef<bool(std::string_view name)> allowed);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const Pickled& root() const { return *root_; }

 private:
  // Objects may be shared and may form cycles, so none owns another.
  std::deque<Pickled> objects_;
  const Pickled* root_;
};

}  // namespace burnish
