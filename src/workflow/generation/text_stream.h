#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipelines/tokens/rules.h"

namespace burnish {

/// One row's text as its tokens arrive. What it has shown never changes, ends in no part of a character, and holds no
/// part of a stop string.
class TextStream {
 public:
  using Decode = std::function<std::string(std::span<const int64_t>)>;

  /// `context` is a prompt that the text continues, after which a tokenizer keeps a first space that it would drop.
  TextStream(Decode decode, TokenIds context, std::vector<std::string> stops);

  void add(int64_t id);
  /// Shows what was held back.
  void finish();

  bool met_stop() const { return met_stop_; }
  std::string_view shown() const { return std::string_view(text_).substr(0, shown_); }

 private:
  void catch_up(bool last);
  void look_for_stops();

  Decode decode_;
  std::vector<std::string> stops_;
  /// A token's text depends on those around it, so they are decoded together: `settled_` whose text was taken, and the
  /// rest.
  TokenIds window_;
  size_t settled_;
  /// The start of the window's text that is accounted for.
  std::string taken_;
  std::string text_;
  size_t shown_ = 0;
  bool met_stop_ = false;
};

}  // namespace burnish
