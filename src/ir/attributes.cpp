#include "ir/attributes.h"

#include <algorithm>

#include "base/error.h"

namespace burnish {
namespace {

template <class T>
const T& get(const Attributes& attributes, std::string_view name, std::string_view kind) {
  const T* value = std::get_if<T>(attributes.find(name));
  if (value == nullptr) fail("the attribute '{}' must be {}", name, kind);
  return *value;
}

}  // namespace

Attributes::Attributes(std::initializer_list<Attribute> attributes) {
  for (const Attribute& attribute : attributes) set(attribute.name, attribute.value);
}

void Attributes::set(std::string_view name, Attribute::Value value) {
  const auto place = std::ranges::find_if(attributes_, [&](const Attribute& other) { return other.name >= name; });
  if (place != attributes_.end() && place->name == name) {
    place->value = std::move(value);
  } else {
    attributes_.insert(place, {std::string(name), std::move(value)});
  }
}

void Attributes::erase(std::string_view name) {
  std::erase_if(attributes_, [&](const Attribute& attribute) { return attribute.name == name; });
}

const Attribute::Value* Attributes::find(std::string_view name) const {
  const auto found = std::ranges::find(attributes_, name, &Attribute::name);
  return found == attributes_.end() ? nullptr : &found->value;
}

int64_t Attributes::integer(std::string_view name) const { return get<int64_t>(*this, name, "an integer"); }

float Attributes::real(std::string_view name) const { return get<float>(*this, name, "a float"); }

const std::string& Attributes::string(std::string_view name) const { return get<std::string>(*this, name, "text"); }

const Integers& Attributes::integers(std::string_view name) const {
  return get<Integers>(*this, name, "a list of integers");
}

const std::vector<float>& Attributes::reals(std::string_view name) const {
  return get<std::vector<float>>(*this, name, "a list of floats");
}

const std::vector<std::string>& Attributes::strings(std::string_view name) const {
  return get<std::vector<std::string>>(*this, name, "a list of texts");
}

const std::shared_ptr<const Constant>& Attributes::tensor(std::string_view name) const {
  return get<std::shared_ptr<const Constant>>(*this, name, "a tensor");
}

}  // namespace burnish
