#include "workflow/built_in_text/texts.h"

namespace burnish::built_in {

std::vector<Texts> dialogues() {
  return {
      {
          "Why is the sky blue during the day but red at sunset?",
          "Both colors come from the same effect. Sunlight is a mixture of all colors, and the molecules in the air "
          "scatter short wavelengths, such as blue, much more strongly than long ones, such as red.\n\n"
          "During the day, that scattered blue light reaches your eyes from every part of the sky. At sunset, the "
          "light has to pass through far more air to get to you, so most of the blue has been scattered away before "
          "it arrives. What is left is mainly orange and red.",
          "Then why isn't it violet? That's an even shorter wavelength.",
          "Good question! Violet is indeed scattered more, but there are three reasons why we don't see it:\n\n"
          "1. **The Sun emits less violet** than blue to begin with.\n"
          "2. **Some of it is absorbed** high in the atmosphere.\n"
          "3. **Our eyes are much less sensitive** to violet than to blue.\n\n"
          "The mixture that remains looks pale blue to us. An animal with different eyes, such as a bee, would see a "
          "rather different sky.",
      },
      {
          "Write a short, polite email to my landlord. The heating has been broken since Monday, I've already called "
          "twice, and I have a baby at home.",
          "Subject: Urgent: heating repair needed at [address]\n\n"
          "Dear [Name],\n\n"
          "I am writing to follow up on my two phone calls this week about the heating in my apartment, which has "
          "not worked since Monday. As I have a baby at home, I am worried about the cold, and I need the problem to "
          "be fixed as soon as possible.\n\n"
          "Could you please confirm today when a technician will come? I can be available at any time. If the repair "
          "will take more than a day, I would be grateful if you could provide electric heaters in the meantime.\n\n"
          "Thank you for your help.\n\n"
          "Kind regards,\n"
          "[Your name]",
          "Thanks. Can you make it short enough for a text message?",
          "Hi [Name], our heating has been out since Monday and it's too cold for the baby. Could you let me know "
          "today when someone can come to fix it? I'm home any time. Thank you!",
      },
      {
          "A shop sells notebooks for $3 each and pens for $1.50 each. Maya buys 14 items and pays $30. How many of "
          "each did she buy? Show your steps.",
          "Let n be the number of notebooks and p the number of pens.\n\n"
          "**Step 1: Write the equations.**\n"
          "She buys 14 items, so n + p = 14.\n"
          "She pays $30, so 3n + 1.5p = 30.\n\n"
          "**Step 2: Substitute.**\n"
          "From the first equation, p = 14 - n. Putting this into the second gives:\n"
          "3n + 1.5(14 - n) = 30\n"
          "3n + 21 - 1.5n = 30\n"
          "1.5n = 9\n"
          "n = 6\n\n"
          "**Step 3: Find the other number.**\n"
          "p = 14 - 6 = 8\n\n"
          "**Step 4: Check.**\n"
          "6 notebooks cost $18 and 8 pens cost $12, which adds up to $30.\n\n"
          "Maya bought **6 notebooks and 8 pens**.",
      },
      {
          "My Python function keeps remembering items from earlier calls. What's wrong?\n\n"
          "def add_item(item, items=[]):\n"
          "    items.append(item)\n"
          "    return items",
          "The default value is created only once, when the function is defined, and not each time it is called. "
          "Every call that leaves out `items` therefore shares the same list.\n\n"
          "The usual fix is to use `None` as the default and create the list inside the function:\n\n"
          "```python\n"
          "def add_item(item, items=None):\n"
          "    if items is None:\n"
          "        items = []\n"
          "    items.append(item)\n"
          "    return items\n"
          "```\n\n"
          "Now `add_item(1)` returns `[1]`, and a later `add_item(2)` returns `[2]` instead of `[1, 2]`.\n\n"
          "The same problem occurs with any mutable default, including dictionaries and sets. Numbers, strings and "
          "tuples are safe, because they cannot be changed in place.",
      },
      {
          "I have eggs, rice, half an onion and some frozen peas. What can I make in 20 minutes?",
          "You have everything you need for egg fried rice.\n\n"
          "1. Cook the rice if it isn't cooked already, then spread it on a plate for a few minutes so that it dries "
          "a little.\n"
          "2. Chop the onion and fry it in oil over a high heat until it softens.\n"
          "3. Add the peas straight from the freezer and stir for a minute.\n"
          "4. Push everything to one side, crack in two eggs and scramble them.\n"
          "5. Add the rice, mix well, and season with soy sauce or salt and pepper.",
          "I don't have soy sauce. Will it be bland?",
          "Not necessarily. Use a good pinch of salt, and let the onion brown properly, since that adds a lot of "
          "flavor. Garlic, chili flakes, a crumbled stock cube or a little butter would all help if you have them. "
          "It also tastes better if you leave the rice alone in the pan for a minute or two, so that the bottom gets "
          "slightly crisp.",
      },
      {
          "Summarize this in two sentences, and then list the action items.\n\n"
          "The team met on Thursday to discuss the delayed launch. Testing has found that the payment page fails on "
          "older phones, which make up about 12% of our traffic. Sofia thinks that a fix will take a week. Marketing "
          "has already booked advertising for the 5th, and Tom will find out whether it can be moved without a fee. "
          "Everyone agreed that launching with the bug would be worse than launching late. Ahmed will tell the main "
          "customers once there is a new date.",
          "The launch is being delayed because the payment page fails on older phones, which account for about 12% "
          "of traffic. The team agreed that it is better to wait roughly a week for a fix than to release the "
          "product with the bug.\n\n"
          "Action items:\n"
          "- **Sofia:** fix the payment page (about one week).\n"
          "- **Tom:** check whether the advertising booked for the 5th can be moved without a fee.\n"
          "- **Ahmed:** inform the main customers when the new date is confirmed.",
      },
      {
          "I've got a job interview tomorrow and I'm so nervous I can't think straight. I always freeze when they "
          "ask me to talk about myself.",
          "That sounds stressful, and it's very common. Being nervous usually just means that you care about the "
          "outcome. The good news is that this is the one question you can be almost sure of, so you can prepare for "
          "it.\n\n"
          "Try a simple structure with three parts: what you do now, one or two things from your past that you're "
          "proud of, and why this job is the next step. Aim for about a minute. Say it out loud a few times tonight, "
          "but don't memorize it word for word, because then losing one word can throw you off.\n\n"
          "If you do freeze, it's fine to take a breath and say, \"Let me think about that for a second.\" A pause "
          "feels much longer to you than it does to them.\n\n"
          "Would you like to practice? Tell me what the job is, and I'll play the interviewer.",
          "Maybe later. What will the weather be like tomorrow morning? I'm walking there.",
          "I'm sorry, but I don't have access to current forecasts, so a weather app will be more reliable. It may "
          "be worth leaving ten minutes early either way, so that you have time to settle before you go in. Good "
          "luck!",
      },
      {
          "What's the difference between a virus and a bacterium? Explain it like I'm ten.",
          "A bacterium is a tiny living thing made of just one cell. It eats, grows and makes copies of itself, all "
          "on its own. Most bacteria are harmless, and lots of them live in your tummy and help you digest food.\n\n"
          "A virus is much, much smaller, and it can't do anything by itself. It's more like a set of instructions "
          "in a little box. It has to sneak into one of your cells and trick the cell into making more viruses.\n\n"
          "That's why antibiotics work on bacteria but won't cure a cold!",
          "Now write a four-line poem about it, and translate the first line into Spanish and French.",
          "Bacteria live on their own, if they please,\n"
          "In puddles and yogurt and wedges of cheese.\n"
          "A virus can't manage without a good host,\n"
          "So wash both your hands, for it hates that the most.\n\n"
          "Spanish: Las bacterias viven solas, si así lo desean.\n"
          "French: Les bactéries vivent seules, si cela leur plaît.",
      },
  };
}

}  // namespace burnish::built_in
