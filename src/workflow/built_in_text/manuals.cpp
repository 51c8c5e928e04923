#include "workflow/built_in_text/texts.h"

namespace burnish::built_in {

Texts manuals() {
  return {
      "Whisk the eggs with the sugar until pale, then fold in the flour a spoonful at a time.",
      "250 g red lentils, 1 onion, 3 cloves garlic, 2 tsp cumin, ½ tsp turmeric, 400 ml coconut milk, juice of 1 lime",
      "Pat the fish dry and lay it skin side down in a very hot pan. Leave it alone for four minutes, then turn it, "
      "add butter and take it off the heat.",
      "Preheat the oven to 425°F. Toss the carrots with oil and honey and roast for 25-30 minutes.",
      "TypeError: cannot read properties of undefined (reading 'length') at parseRows (table.js:42)",
      "To restore a backup, stop the service, copy the snapshot into the data directory and start it again. The first "
      "start may take several minutes while the indexes are rebuilt.",
      "A hash table stores each key in a slot that is computed from the key itself, so a lookup usually takes the same "
      "time however many keys there are. When two keys land in one slot, the table either chains them in a list or "
      "probes for a free slot nearby. Once it is about three quarters full, collisions become common, and it pays to "
      "allocate a larger array and move everything across.",
      "def median(values):\n    ordered = sorted(values)\n    return ordered[len(ordered) // 2]",
      "SELECT region, SUM(total) AS sales FROM orders WHERE placed_at >= '2021-01-01' GROUP BY region ORDER BY sales "
      "DESC;",
      "for (int i = 0; i < n; ++i) { if (a[i] > best) best = a[i]; }",
      "{\"id\": 7731, \"status\": \"shipped\", \"items\": [{\"sku\": \"KB-204\", \"qty\": 2}], \"gift\": false}",
      "<nav class=\"menu\"><a href=\"/about\">About us</a> | <a href=\"/contact\">Contact</a></nav>",
      "find . -name '*.log' -mtime +30 -print0 | xargs -0 gzip",
      "2022-03-08T04:17:55Z WARN pool-3 connection timed out after 30000 ms, retrying (2/5)",
      "Fix a race between close() and the reader thread",
      "The argument must be a positive integer or None. If it is omitted, the call blocks until an item is available. "
      "Raises ValueError if the queue has been closed.",
      "Changed in version 3.2: the timeout parameter is now keyword-only, and a subclass may override the default "
      "encoding.",
      "Returns a new iterator over the keys of the mapping, in the order in which they were inserted.",
      "Steps to reproduce: 1) open Settings 2) rotate the device 3) tap Back. Expected: home screen. Actual: the app "
      "freezes.",
      "WARNING: Disconnect the mains supply before removing the cover. The capacitors may hold a lethal charge for up "
      "to five minutes.",
      "Tighten the cylinder head bolts in the order shown, first to 30 N·m and then by a further 90°.",
      "Input 100-240 V AC, 50/60 Hz; output 19.5 V, 3.33 A; 108 x 46 x 29 mm; operating range 0 to 40 °C",
      "Hold the pairing button until the light blinks blue, and then choose the speaker from the list on your phone.",
      "Row 1: k2, *p2, k2; repeat from * to end. Row 2: p2, *k2, p2; repeat from * to end.",
      "| Plan | Users | Storage | Price |\n|---|---|---|---|\n| Basic | 1 | 10 GB | $0 |\n| Team | 25 | 2 TB | $49 |",
      "3, 5, 8, 13, 21, 34, 55, 89, 144",
      "Invoice 2019/0457, due 30/06/2019: subtotal 1,240.00, VAT 248.00, total 1,488.00",
      "https://www.example.org/archive/2020/index.html?page=3&sort=date#comments",
      "1. e4 e5 2. Nf3 Nc6 3. Bb5 a6 4. Ba4 Nf6 5. O-O",
      "Home > Garden > Tools > Pruning | Sign in | Basket (0) | Accept all cookies",
      "?!?!... ----- *** ?\??",
      "fn main() { let total: u32 = (1..=10).filter(|n| n % 2 == 0).sum(); println!(\"{total}\"); }",
      "server:\n  port: 8080\n  workers: 4\nlogging:\n  level: debug",
      "error: expected ';' before '}' token",
      "Each packet carries a sequence number, so that the receiver can put them in order and ask again for any that "
      "are missing.",
      "Stand with your feet hip-width apart, lower yourself until your thighs are level with the floor, and rise. Do 3 "
      "sets of 12.",
  };
}

}  // namespace burnish::built_in
