#include "api/head_trial.h"

namespace qwick {
namespace {

// Made up for this purpose. Each starts from an empty context, where a model is least sure and the test is hardest.
// NOLINTBEGIN(bugprone-suspicious-missing-comma)
constexpr std::string_view kPassages[] = {
    "The ferry left an hour late, and by the time it rounded the lighthouse the rain had thinned to "
    "a mist. Most passengers stayed below with their sandwiches, but the ship's cook came up to look "
    "at the weather. She had made this crossing for nineteen winters, and could tell from the colour "
    "of the water whether the harbour would be open. Today it was a dull green, which meant a long "
    "wait outside the breakwater, cold soup, and a great many questions about the last train. She "
    "sighed, buttoned her coat, and went down to peel another sack of potatoes.",

    "<|im_start|>user\nMy sourdough comes out flat and sticky. What am I doing wrong?<|im_end|>\n"
    "<|im_start|>assistant\nThere are three usual causes:\n"
    "\n1. **A weak starter.** It should double within six hours of feeding.\n"
    "2. **Too long a rise.** Overproofed dough collapses when you score it.\n"
    "3. **Too much water** for your flour. Try 68% instead of 75%.\n"
    "\nStart with the first, since it is the easiest to check. How warm is your kitchen, and how long "
    "do you let the dough rest?<|im_end|>",

    "def merge_intervals(intervals: list[tuple[int, int]]) -> list[tuple[int, int]]:\n"
    "    \"\"\"Join the intervals that overlap.\"\"\"\n"
    "    merged = []\n    for start, end in sorted(intervals):\n"
    "        if merged and start <= merged[-1][1]:\n"
    "            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))\n"
    "        else:\n            merged.append((start, end))\n"
    "    return merged\n\n\nif __name__ == \"__main__\":\n"
    "    print(merge_intervals([(1, 4), (3, 7), (10, 12)]))\n",

    "const response = await fetch(`/api/orders/${id}`, {\n"
    "  method: \"PATCH\",\n  headers: { \"Content-Type\": \"application/json\" },\n"
    "  body: JSON.stringify({ status: \"shipped\", parcels: 2, fragile: true }),\n"
    "});\nif (!response.ok) throw new Error(`HTTP ${response.status}`);\n"
    "\n// SELECT customer_id, SUM(total) FROM orders WHERE status = 'shipped' GROUP BY customer_id "
    "ORDER BY 2 DESC LIMIT 10;",

    "A tank fills through one pipe in 6 hours and drains through another in 9. With both open, the "
    "level rises by $\\frac{1}{6} - \\frac{1}{9} = \\frac{1}{18}$ of the tank each hour, so it is "
    "full after 18 hours. Wait, let me check that. In 18 hours the first pipe delivers 3 tanks and "
    "the second removes 2, which leaves exactly one. Therefore the answer is $\\boxed{18}$.",

    "清晨的菜市场已经很热闹了。卖豆腐的摊位前排起了长队，隔壁的鱼贩一边换水，一边大声报着今天的价钱"
    "。入秋以后，莲藕和板栗陆续上市，价格比去年略低。一位老人挑了两根萝卜，又问有没有新鲜的生姜，说"
    "孙女感冒了，晚上想给她熬一锅汤。太阳升高之后，人群渐渐散去，只剩下清洁工在冲洗地面。街角的早点"
    "铺也收起了蒸笼，老板坐在门口算账，盘算着明天要不要多和十斤面。",

    "问：为什么数据库加了索引，查询反而没有变快？\n"
    "答：常见的原因有以下几种。第一，查询条件对字段使用了函数，导致索引失效；第二，该字段的区分度太"
    "低，优化器认为全表扫描更划算；第三，联合索引没有遵循最左前缀原则。建议先查看执行计划，确认实际"
    "扫描的行数，再决定是否调整索引或者改写语句。如果数据量还在持续增长，也可以考虑分区、归档历史记"
    "录，或者在应用层增加缓存。",

    "駅前の小さな本屋が、今月の終わりで閉店することになった。店主は五十年近く、毎朝同じ時間にシャッ"
    "ターを開けてきたという。最後の週には、子どものころに通っていた客が遠くから訪ねてきて、棚の前で"
    "思い出話をしていた。跡地には喫茶店ができる予定だが、古い看板だけは残されるそうだ。「本は売れな"
    "くなっても、読む人がいなくなったわけではありません」と店主は笑った。",

    "주말에 가까운 산에 다녀왔다. 아침에는 안개가 짙어서 길이 잘 보이지 않았지만, 정상에 도착할 무"
    "렵에는 하늘이 맑게 개었다. 내려오는 길에 작은 식당에 들러 따뜻한 국수를 먹었는데, 주인이 직접"
    " 담근 김치가 특히 맛있었다. 다음에는 단풍이 들 때 가족과 함께 다시 오고 싶다. 버스가 한 시간에"
    " 한 대뿐이므로 시간표를 미리 확인하는 것이 좋다.",

    "Зимой река замерзает, и дорога до соседней деревни становится вдвое короче. Почту привозят по "
    "вторникам, если нет метели. В местной школе осталось всего двенадцать учеников, поэтому один "
    "учитель ведёт и математику, и географию. Весной, когда лёд трогается, жители на две недели оказываются "
    "отрезанными от города и заранее запасают муку, соль и лекарства.",

    "Wer eine Wohnung mietet, sollte bei der Übergabe alle Mängel schriftlich festhalten und die Zählerstände "
    "notieren. Die Kaution wird nach dem Auszug zurückgezahlt, sofern keine Schäden entstanden sind.\n"
    "\nLa bibliothèque municipale restera fermée jusqu'au printemps, le temps de réparer la toiture. "
    "Les lecteurs peuvent rendre leurs livres à la mairie, où un petit rayon de nouveautés a été installé.",

    "Para preparar una buena tortilla hay que freír las patatas a fuego lento, escurrirlas bien y "
    "dejarlas reposar unos minutos con el huevo batido antes de cuajarla.\n"
    "\nO comboio para o litoral parte às sete da manhã e atravessa vinhas e pinhais.\n"
    "\nMùa mưa năm nay đến sớm, nên bà con phải thu hoạch lúa trước hai tuần.\n"
    "\nPasar malam itu selalu ramai pada akhir pekan, terutama setelah hujan reda.",

    "تقع القرية على سفح الجبل، ويعمل معظم سكانها في زراعة الزيتون والتين. في موسم الحصاد يعود الأبناء "
    "من المدينة لمساعدة أهلهم، وتبقى المعصرة مفتوحة حتى منتصف الليل. وقد ساعد الطريق الجديد على وصول "
    "المحصول إلى الأسواق في وقت أقصر.\n\nइस साल बारिश देर से आई, इसलिए किसानों ने बुवाई कुछ हफ़्ते "
    "टाल दी। गाँव के तालाब अब भर चुके हैं।",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

}  // namespace

std::span<const std::string_view> trial_passages() { return kPassages; }

}  // namespace qwick
