#include "workflow/generation/text_stream.h"

#include <algorithm>
#include <utility>

namespace burnish {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

std::string_view whole_characters(std::string_view decoded) {
  while (decoded.ends_with(kReplacement)) decoded.remove_suffix(kReplacement.size());
  return decoded;
}

}  // namespace

TextStream::TextStream(Decode decode, TokenIds context, std::vector<std::string> stops)
    : decode_(std::move(decode)),
      stops_(std::move(stops)),
      window_(std::move(context)),
      settled_(window_.size()),
      taken_(whole_characters(decode_(window_))) {}

void TextStream::add(int64_t id) {
  if (met_stop_) return;
  window_.push_back(id);
  catch_up(/*last=*/false);
}

void TextStream::finish() {
  if (!met_stop_ && window_.size() > settled_) catch_up(/*last=*/true);
  shown_ = text_.size();
}

void TextStream::catch_up(bool last) {
  std::string decoded = decode_(window_);
  const bool is_whole = last || !decoded.ends_with(kReplacement);
  if (!is_whole) decoded.resize(whole_characters(decoded).size());
  // One stray byte makes some decoders replace a whole run of bytes, and with it characters that were shown.
  const bool extends = decoded.starts_with(taken_);
  if (!extends && !is_whole) return;
  const std::span<const int64_t> pending = std::span(window_).subspan(settled_);
  text_ += extends ? decoded.substr(taken_.size()) : decode_(pending);
  taken_ = std::move(decoded);
  // The next window starts with these tokens, if they have text: only then does its first space stay.
  if (std::string own = is_whole ? decode_(pending) : ""; !own.empty()) {
    window_.erase(window_.begin(), window_.end() - std::ssize(pending));
    taken_ = std::move(own);
  }
  if (is_whole) settled_ = window_.size();
  look_for_stops();
}

void TextStream::look_for_stops() {
  size_t first = std::string::npos;
  for (const std::string& stop : stops_) first = std::min(first, text_.find(stop, shown_));
  met_stop_ = first != std::string::npos;
  if (met_stop_) text_.resize(first);
  const auto may_begin = [&](const std::string& stop) {
    return stop.starts_with(std::string_view(text_).substr(shown_));
  };
  while (shown_ < text_.size() && (met_stop_ || std::ranges::none_of(stops_, may_begin))) ++shown_;
}

}  // namespace burnish
