#include "steps/framework/params.hpp"

#include <gtest/gtest.h>

#include "base/json.hpp"
#include "steps/framework/catalog.hpp"
#include "steps/framework/kind.hpp"
#include "tests/support/errors.hpp"

namespace migrate::steps {
namespace {

using migrate::test::error_of;
using migrate::test::mentions;

Result<HostList> select_gpu(std::string_view selector) {
  static const Host host{"gpu01"};
  return selector == "gpu" ? Result<HostList>(HostList{&host}) : Error{"no such group"};
}

Result<Params> bound(const std::string& json) {
  return Params::bind({{"nodes", ParamType::hosts, "Where", true},
                       {"mode", ParamType::text, "", false, "fast", "", {"fast", "full"}},
                       {"strict", ParamType::flag},
                       {"count", ParamType::integer},
                       {"rate", ParamType::number, "", false, {}, "GB/s"},
                       {"size", ParamType::bytes, "", false, "8GiB"},
                       {"wait", ParamType::duration},
                       {"devices", ParamType::list},
                       {"env", ParamType::map}},
                      *parse_json(json), select_gpu);
}

TEST(Params, AreConvertedAndDefaulted) {
  const Result<Params> params = bound(
      R"({"nodes": "gpu", "strict": "yes", "count": "0x10", "rate": "400 Gb/s", "size": null, "devices": "mlx5_0"})");
  ASSERT_TRUE(params) << error_of(params);
  EXPECT_EQ(params->hosts("nodes").at(0)->name, "gpu01");
  EXPECT_EQ(params->text("mode"), "fast");
  EXPECT_TRUE(params->flag("strict"));
  EXPECT_EQ(params->integer("count"), 16);
  EXPECT_EQ(params->number("rate"), 50);
  EXPECT_EQ(params->bytes("size"), std::uint64_t{8} << 30);
  EXPECT_EQ(params->list("devices"), std::vector<std::string>{"mlx5_0"});
  EXPECT_FALSE(params->has("wait"));
}

TEST(Params, AreRefusedByName) {
  EXPECT_TRUE(mentions(error_of(bound("{}")), "'nodes' is required"));
  EXPECT_TRUE(mentions(error_of(bound(R"({"nodes": "cpu"})")), "parameter 'nodes': no such group"));
  for (const auto& [entry, error] :
       std::vector<std::pair<std::string, std::string>>{{R"("sise": 1)", "Did you mean 'size'?"},
                                                        {R"("mode": "ful")", "Did you mean 'full'?"},
                                                        {R"("strict": 1)", "not true or false"},
                                                        {R"("count": 1.5)", "not a whole number"},
                                                        {R"("rate": "5 s")", "cannot be converted"},
                                                        {R"("size": "8 Gb")", "bits or bytes"},
                                                        {R"("wait": 5)", "not a duration"},
                                                        {R"("devices": [[1]])", "single value"},
                                                        {R"("env": [])", "expected a map"}}) {
    EXPECT_TRUE(mentions(error_of(bound(R"({"nodes": "gpu", )" + entry + "}")), error));
  }
}

TEST(Params, EveryKindsDefaultsAreValid) {
  for (const Kind& kind : all_kinds()) {
    for (const ParamSpec& spec : kind.params) {
      if (spec.fallback.is_null() || spec.type == ParamType::hosts) continue;
      EXPECT_EQ(error_of(Params::bind({spec}, {}, select_gpu)), "(no error)") << kind.name;
    }
  }
}

}  // namespace
}  // namespace migrate::steps
