#include "base/utf8.hpp"

#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/stringbuffer.h>

namespace migrate {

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
  // The library reads up to a NUL, which takes four bytes in the widest encoding.
  const std::string terminated = std::string(bytes).append(4, '\0');
  MemoryStream memory(terminated.data(), terminated.size());
  AutoUTFInputStream<unsigned, MemoryStream> input(memory);
  StringBuffer output;
  bool valid = true;
  while (valid && input.Peek() != 0) valid = Transcoder<AutoUTF<unsigned>, UTF8<>>::Transcode(input, output);

  using Stop = Transcoded::Stop;
  const bool is_utf16 = input.GetType() == kUTF16LE || input.GetType() == kUTF16BE;
  Transcoded result{{output.GetString(), output.GetSize()}};
  if (memory.Tell() <= bytes.size()) result.stop = Stop::nul;
  if (!valid) result.stop = Stop::invalid_character;
  if (is_utf16 && bytes.size() % 2 != 0) result.stop = Stop::cut_short;
  return result;
}

}  // namespace migrate
