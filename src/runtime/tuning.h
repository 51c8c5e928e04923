#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/function_ref.h"

namespace burnish {

/// Which variant of a kernel was found fastest for each use on one device. Kernels ask the tuning of the call that is
/// running, and take their own default where it has no answer. It may not change while calls run.
class Tuning {
 public:
  /// The name of a variant, by `key_of` a use.
  using Winners = std::map<std::string, std::string>;

  /// The variants of one use, of which `usual` runs without tuning.
  struct Choice {
    std::vector<std::string> variants;
    std::string usual;
  };

  /// Makes a tuning that of this thread's calls, while it lives.
  class Scope {
   public:
    explicit Scope(Tuning& tuning);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Tuning* earlier_;
  };

  /// `device` names the hardware and the kernels' version. Takes those of `stored` that are for it, and then those of
  /// the user's cache.
  Tuning(std::string device, const Winners& stored);

  /// Null where there is nothing to ask.
  static Tuning* current();

  /// `rows`, the size that varies between calls, is rounded up to a power of two.
  std::string key_of(std::string_view op, int64_t rows, std::initializer_list<int64_t> sizes, DType dtype) const;

  /// Empty when there is none.
  std::string_view winner(const std::string& key) const;
  const Winners& winners() const { return winners_; }
  void set_winner(const std::string& key, const std::string& variant);
  /// Changes whenever a call might choose otherwise.
  int64_t revision() const { return revision_; }

  /// The choices that kernels `offer` while `work` runs.
  std::map<std::string, Choice> survey(FunctionRef<void()> work);
  bool is_surveying() const { return offers_ != nullptr; }
  void offer(const std::string& key, const Choice& choice) { offers_->try_emplace(key, choice); }

  /// For a kernel with fixed variants, of which the first is its default: the position of the one to run.
  size_t choose(const std::string& key, std::span<const std::string_view> variants);

  /// Adds the winners to the user's cache.
  void keep() const;

 private:
  std::string device_;
  Winners winners_;
  int64_t revision_ = 0;
  std::map<std::string, Choice>* offers_ = nullptr;
};

}  // namespace burnish
