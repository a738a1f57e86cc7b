#include "base/utf8.hpp"

#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/stringbuffer.h>

#include <array>

namespace migrate {
namespace {

// RapidJSON's byte stream. It reads up to a NUL, so zeros follow the bytes.
class TerminatedBytes {
 public:
  using Ch = char;

  explicit TerminatedBytes(std::string_view bytes) : bytes_(bytes) {
    if (bytes.size() > 1) start_ = {bytes[0], bytes[1], bytes[0], bytes[1]};
  }

  char Take() { return taken_++ < bytes_.size() ? bytes_[taken_ - 1] : '\0'; }
  std::size_t Tell() const { return taken_; }
  // The library tells the encoding from two ASCII characters. Only the first of a YAML file need be ASCII.
  const char* Peek4() const { return start_.data(); }

 private:
  std::string_view bytes_;
  std::array<char, 4> start_{};
  std::size_t taken_ = 0;
};

}  // namespace

std::size_t utf8_length(std::string_view text) {
  rapidjson::MemoryStream stream(text.data(), text.size());
  unsigned code_point = 0;
  return rapidjson::UTF8<>::Decode(stream, &code_point) ? stream.Tell() : 0;
}

bool is_control(std::string_view character) {
  const auto lead = static_cast<unsigned char>(character[0]);
  return lead < 0x20 || lead == 0x7f || (lead == 0xc2 && static_cast<unsigned char>(character[1]) < 0xa0);
}

Transcoded to_utf8(std::string_view bytes) {
  using namespace rapidjson;
  TerminatedBytes memory(bytes);
  AutoUTFInputStream<unsigned, TerminatedBytes> input(memory);
  StringBuffer output;
  bool valid = true;
  while (valid && input.Peek() != 0) valid = Transcoder<AutoUTF<unsigned>, UTF8<>>::Transcode(input, output);

  using Stop = Transcoded::Stop;
  const bool is_utf16 = input.GetType() == kUTF16LE || input.GetType() == kUTF16BE;
  Transcoded result{{output.GetString(), output.GetSize()}};
  if (memory.Tell() <= bytes.size()) result.stop = Stop::nul;
  if (!valid)
    result.stop = is_utf16 || bytes.find('\0') == std::string_view::npos ? Stop::invalid_character : Stop::nul;
  if (is_utf16 && bytes.size() % 2 != 0) result.stop = Stop::cut_short;
  return result;
}

}  // namespace migrate
