// The value that the test game spells out in Rust, as JSON.

#define SAMPLE                                                                                                         \
    "{\"small\":[255,-128,251,-300,70000,-2147483648],"                                                                \
    "\"wide\":[18446744073709551615,-9223372036854775808,"                                                             \
    "\"340282366920938463463374607431768211454\",\"-18446744073709551617\"],"                                          \
    "\"floats\":[0.5,-1e+300],\"letter\":\"🚀\",\"text\":\"héllo\",\"bytes\":[1,255],\"nothing\":null,\"id\":7,"    \
    "\"place\":[1.5,-2.0],\"maybe\":[null,\"x\"],\"nine\":[1,2,3,4,5,6,7,8,9],\"eight\":[1,true,3,4,5,6,7,\"8\"],"     \
    "\"one\":[1],\"stock\":[[\"ore\",3]],\"grid\":[[[-1,2],\"so so\"]],"                                               \
    "\"names\":{\"class\":1,\"names\":2,\"to_string\":3,\"hit_points\":4,\"hit-points\":5,\"\":6,\"3d\":7,"            \
    "\"größe 🚀\":8,\"\\\"*/\\\\\\n${x}\":9,\"__proto__\":10},"                                                    \
    "\"tree\":{\"Tree\":[\"Kind\",{\"Pair\":[{\"new\":{\"in\":\"null\"}},2]}]},\"chain\":{\"next\":{\"next\":null}},"  \
    "\"void\":null,\"clashes\":[{},[1,2],{\"system\":true},{\"value\":3}]}"
