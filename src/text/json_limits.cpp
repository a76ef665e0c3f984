#include "text/json_limits.hpp"

#include <nlohmann/json.hpp>

namespace testbay {
namespace {

constexpr std::size_t most_json_levels = 32;

// A SAX handler, since the library's parser callback takes quadratic time on an array of objects.
class ShapeCheck final : public nlohmann::json::json_sax_t {
 public:
  explicit ShapeCheck(std::size_t most_keys) : most_keys_(most_keys) {}

  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(string_t& /*key*/) override {
    if (++keys_.back() <= most_keys_) return true;
    throw std::invalid_argument("it has an object with more than " + std::to_string(most_keys_) + " keys");
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  bool enter() {
    keys_.push_back(0);
    if (keys_.size() <= most_json_levels) return true;
    throw std::invalid_argument("it has more than " + std::to_string(most_json_levels) +
                                " levels of nesting");
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::size_t most_keys_;
  std::vector<std::size_t> keys_;  // how many each open object or array has had
};

}  // namespace

void check_json_shape(std::string_view text, std::size_t most_keys) {
  // A short text with few brackets cannot pass either limit. So most lines of a journal are parsed only once.
  const std::size_t brackets = std::ranges::count_if(text, [](char c) { return c == '[' || c == '{'; });
  if (brackets <= most_json_levels && text.size() <= most_keys) return;
  ShapeCheck check(most_keys);
  nlohmann::json::sax_parse(text, &check);
}

}  // namespace testbay
