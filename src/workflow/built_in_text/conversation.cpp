#include "workflow/built_in_text/texts.h"

namespace burnish::built_in {

Texts conversation() {
  return {
      "Thanks, that fixed it!",
      "ok",
      "No.",
      "lol what 😂😂",
      "omw, 10 min late sry. order me the usual?",
      "Order #48213 arrived with a cracked lid, so I'd like a refund rather than a replacement.",
      "Could we move Thursday's meeting to 3:30? I have to collect my daughter from school, and the café is closed in "
      "the morning anyway.",
      "Happy birthday!!! 🎉 Hope this year brings you everything you've been working for",
      "I was charged twice for the same booking and nobody has answered my last three emails. This is unacceptable.",
      "hey did u ever hear back about the flat or nah",
      "I'm so sorry about your grandfather. If you need someone to cover your shifts next week, just say.",
      "Dear hiring team, I am writing to apply for the post of laboratory technician. I have four years' experience in "
      "a hospital blood bank and can start in June.",
      "Out of office until 9 January with no access to email. For anything urgent, write to support@example.com.",
      "CONGRATULATIONS! You have been selected for a FREE cruise. Reply YES in the next 24 hours to claim your "
      "prize!!!",
      "can't sleep again. keep going over that interview and everything i should have said",
      "A: Did you feed the fish? B: I thought you had. A: That explains the look he's giving me.",
      "um so yeah I guess what I'm trying to say is we we didn't really have a plan, you know, we just sort of went",
      "You clearly didn't read the article, you absolute clown. Go and bore somebody else.",
      "I see your point, but I don't think the numbers support it. Can we look at last quarter before we decide?",
      "New PB at the half marathon this morning, 1:47:09 🏃 legs are gone but so worth it #running #sundaymotivation",
      "@citytransit third day running that the 42 just hasn't shown up. anyone there?\?",
      "Your verification code is 604 918. It expires in 10 minutes. Do not share it with anyone.",
      "My card was declined at the hotel even though there's money in the account. Is there a block on payments "
      "abroad?",
      "i dont no if its the battary or the chargr but it wont turn on anymor, pls halp",
      "Honestly I'm terrified of the operation, though everyone keeps telling me that it's routine.",
      "Wait, they got MARRIED? Since when?! Tell me everything.",
      "Does anybody have a ladder I could borrow on Saturday? Will return it with cake.",
      "Minutes: budget approved; hiring paused until Q3; facilities to get two quotes for the roof; next meeting on "
      "the 18th.",
      "For sale: oak dining table, seats six, a few scratches on one leg. £120 or near offer, buyer collects.",
      "Sure, I can help with that. First, could you tell me which version you are using and what you expected to see?",
      "Y'all ain't gonna believe how much they wanted for one lousy parking spot.",
      "Shopping: milk, 6 eggs, onions, bin bags, AA batteries, something for Sunday, NOT more cheese",
      "Please stop calling this number.",
      "The app logs me out every time I switch to another window. Android 13, latest version. Any ideas?",
      "WE GOT THE HOUSE!!!! keys on the 3rd 🏡🔑",
      "Just checking in on the draft. No rush, but the printer needs it by Friday, so, some rush.",
      "Unpopular opinion: most meetings could be a walk.",
      "I'd like to change the delivery address on my last order, if it hasn't shipped yet.",
  };
}

}  // namespace burnish::built_in
