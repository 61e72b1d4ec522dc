# Each case gives a text's statements in order: a claim, or in brackets the reason for a skip. Model-labelled.

citations:
  - {text: "The mill opened in 1987 [1].", gives: [The mill opened in 1987.]}
  - {text: "The mill opened in 1987.[2][3] It is red [4, 5].", gives: [The mill opened in 1987., The mill is red.]}
  - {text: "The mill opened in 1987. [1] Tours are free. (Passage 2)", gives: [The mill opened in 1987., Tours are free.]}
  - {text: "The mill opened in 1987 ([Lind, 2019](https://example.org/a.b)).", gives: [The mill opened in 1987.]}
  - {text: "The mill opened in 1987 (Lind et al., 2019; Berg & Holm, 2020).", gives: [The mill opened in 1987.]}
  - {text: "The mill opened in 1987【4:0†source】.", gives: [The mill opened in 1987.]}
  - {text: "The mill opened in 1987 [Source: guide.pdf, page 3].", gives: [The mill opened in 1987.]}
  - {text: "The mill opened in 1987 (Source: guide.pdf, p. 3).", gives: [The mill opened in 1987.]}
  - {text: "The mill opened in 1987 [doc2] (guide.pdf).", gives: [The mill opened in 1987.]}
  - {text: "The mill opened in 1987[^1].\n\n[^1]: https://example.org", gives: [The mill opened in 1987., [citation]]}
  - {text: "The mill opened in 1987.¹ The hall has 90 m².", gives: [The mill opened in 1987., The hall has 90 m².]}
  - {text: "The **[old mill](https://example.org/mill)** opened in *1987*.", gives: [The old mill opened in 1987.]}
  - {text: "The mill opened (May 5, 1987) to all (1,200 people).", gives: ["The mill opened (May 5, 1987) to all (1,200 people)."]}
  - {text: "Valid values lie in [0, 1].", gives: ["Valid values lie in [0, 1]."]}
  - {text: "Tours are free. \ue200cite\ue202turn0search1\ue201", gives: [Tours are free.]}
  - {text: "The name is in `argv[1]`.", gives: ["The name is in argv[1]."]}
  - {text: "Tours are free.\n\nSources:\n- Lind, A History of the Mill\n- guide.pdf", gives: [Tours are free., [lead-in], [citation], [citation]]}
  - {text: "Tours are free.\n\n## References\n\n[1] Lind, A History of the Mill", gives: [Tours are free., [heading], [citation]]}

framing:
  - {text: "According to the documentation, tokens expire after 90 days.", gives: [Tokens expire after 90 days.]}
  - {text: "Tokens expire after 90 days, as stated in passage 2.", gives: [Tokens expire after 90 days.]}
  - {text: "Passage 1 also states that tokens expire.", gives: [Tokens expire.]}
  - {text: "Sure, tokens expire after 90 days.", gives: [Tokens expire after 90 days.]}
  - {text: "I'm sorry, but the mill is closed on Sundays.", gives: [The mill is closed on Sundays.]}
  - {text: "The documents do not mention parking, but the mill opened in 1990.", gives: [The mill opened in 1990.]}
  - {text: "While the context does not say who built it, the mill opened in 1990.", gives: [The mill opened in 1990.]}
  - {text: "The mill opened in 1990, but I could not find who built it.", gives: [The mill opened in 1990]}
  - {text: "Here is the answer: the mill opened in 1990.", gives: [The mill opened in 1990.]}
  - {text: "I apologize for the error — the director is Mara Quill.", gives: [The director is Mara Quill.]}
  - {text: "Sorry for the confusion: the mill is closed.", gives: [The mill is closed.]}
  - {text: "I'm not sure, I think the plan costs $29.", gives: [The plan costs $29.]}
  - {text: "The documents don't give a date (the mill opened in 1987).", gives: [The mill opened in 1987.]}
  - {text: "The context does not specify a price, only that the plan has 15 seats.", gives: [The plan has 15 seats.]}
  - {text: "The plan costs $29 — would you like to upgrade?", gives: [The plan costs $29]}
  - {text: "Did you know the mill opened in 1987?", gives: [The mill opened in 1987.]}
  - {text: "Here is the director's name: Mara Quill.", gives: ["The director's name: Mara Quill."]}
  - {text: "The article falsely states that owls sing.", gives: [The article falsely states that owls sing.]}
  - {text: "The plan costs ~~$45~~ $29.", gives: [The plan costs $29.]}
  - {text: "According to the mayor, the mill is safe.", gives: ["According to the mayor, the mill is safe."]}

claims nothing:
  - {text: "Sure! Great question. I hope this helps!", gives: [[courtesy], [courtesy], [courtesy]]}
  - {text: "If you have any other questions, feel free to ask.", gives: [[courtesy]]}
  - {text: "Would you like to know more?", gives: [[question]]}
  - {text: "I don't know. I'm sorry, but I could not find that in the documents.", gives: [[no answer], [no answer]]}
  - {text: "The provided context does not mention the architect.", gives: [[no answer]]}
  - {text: "Unable to answer based on the given passages.", gives: [[no answer]]}
  - {text: "The architect is not mentioned in the documents.", gives: [[no answer]]}
  - {text: "Here is a summary of the article in 50 words.", gives: [[lead-in]]}
  - {text: "## Prices\n\n---\n\n```\nx = 1\n```", gives: [[heading], [code]]}
  - {text: "If the mill is shut, the passages do not say what to do.", gives: [[no answer]]}
  - {text: "The passages do not cover types of food, such as meats, vegetables, or grains.", gives: [[no answer]]}
  - {text: "In 2019, was the mill open?", gives: [[question]]}
  - {text: "<think>\nIt may be red.\n\nOr not.</think>\n\nThe mill is red.", gives: [[reasoning], The mill is red.]}
  - {text: "There is no information about parking.", gives: [[no answer]]}
  - {text: "This information can be found in passage 3.", gives: [[citation]]}
  - {text: " \n", gives: []}

only looks as if it claims nothing:
  - {text: "The document does not need a signature.", gives: [The document does not need a signature.]}
  - {text: "No personal information is stored.", gives: [No personal information is stored.]}
  - {text: "No information is given to third parties.", gives: [No information is given to third parties.]}
  - {text: "Feel free to reach out to support, which is open daily.", gives: ["Feel free to reach out to support, which is open daily."]}
  - {text: "博物馆于1987年开放。你还想知道什么？", gives: [博物馆于1987年开放。, [question]]}
  - {text: "Let me add that tours are free.", gives: [Let me add that tours are free.]}
  - {text: "Let me know if you want the $45 tour.", gives: [Let me know if you want the $45 tour.]}
  - {text: "Sources:\n- Red meat", gives: [[lead-in], "Sources: Red meat"]}
  - {text: "```md\nA\n```\nTours are free.\n```md\nB\n```", gives: [[code], Tours are free., [code]]}
  - {text: "Thanks to a grant, the mill reopened.", gives: ["Thanks to a grant, the mill reopened."]}
  - {text: "I have refunded your $40.", gives: [I have refunded your $40.]}
  - {text: "Her first book was \"Who Goes There?\"", gives: ["Her first book was \"Who Goes There?\""]}
  - {text: "## The mill was built in 1850\n\nTours are free.", gives: [The mill was built in 1850, Tours are free.]}
  - {text: "**Tom Keller**", gives: [Tom Keller]}
  - {text: "    The mill is red.", gives: [The mill is red.]}
  - {text: "```markdown\nThe mill is red.\n```", gives: [The mill is red.]}

pronouns:
  - {text: "We offer a Starter plan. It costs $29.", gives: [We offer a Starter plan., The Starter plan costs $29.]}
  - {text: "Oaks bear acorns. They eat mice. Their wood is hard.", gives: [Oaks bear acorns., Oaks eat mice., "Oaks' wood is hard."]}
  - {text: "Our cheapest offer is the Starter plan. This plan has 3 seats.", gives: [Our cheapest offer is the Starter plan., The Starter plan has 3 seats.]}
  - {text: "The Team plan is cheaper than the Business plan. It's popular.", gives: [The Team plan is cheaper than the Business plan., The Team plan is popular.]}
  - {text: "The director is Mara Quill. In 2019, she wrote a book.", gives: [The director is Mara Quill., "In 2019, Mara Quill wrote a book."]}
  - {text: "Not all birds fly. They eat seeds.", gives: [Not all birds fly., They eat seeds.]}
  - {text: "Mara Quill hired Tom Keller. He built the mill.", gives: [Mara Quill hired Tom Keller., He built the mill.]}
  - {text: "The Cargo is sturdy. This bike weighs 9 kg.", gives: [The Cargo is sturdy., "The Cargo: This bike weighs 9 kg."]}
  - {text: "The mill is old. It is best to come early.", gives: [The mill is old., It is best to come early.]}
  - {text: "## Starter plan\n\nIt costs $9.", gives: [[heading], Starter plan costs $9.]}
  - {question: "How much does the Team plan cost?", text: "It costs $29.", gives: [The Team plan costs $29.]}

headings, lists and tables:
  - {text: "### Monthly subscriptions\n\nYou can get a refund.", gives: [[heading], "Monthly subscriptions: You can get a refund."]}
  - {text: "**Starter**\nSeats are $3.\n\n**Team**\nSeats are $2.", gives: [[heading], "Starter: Seats are $3.", [heading], "Team: Seats are $2."]}
  - {text: "## Summary\n\nTours are free.", gives: [[heading], Tours are free.]}
  - {text: "Passage 3:\n1. Brush your hair", gives: [[lead-in], Brush your hair]}
  - {text: "Here is a short summary of the passage, with its main points:\n\nThe mill is red.", gives: [[lead-in], The mill is red.]}
  - {text: "Step 2: Collect the cream.", gives: [Collect the cream.]}
  - {text: "The Basic tier includes:\n\n- Phone support\n- SSO\n\nTours are free.", gives: [[lead-in], "The Basic tier includes: Phone support", "The Basic tier includes: SSO", Tours are free.]}
  - {text: "The Basic tier includes:\n• Phone support\n• SSO", gives: [[lead-in], "The Basic tier includes: Phone support", "The Basic tier includes: SSO"]}
  - {text: "- Starter\n  - 3 seats\n- Team\n  - 15 seats", gives: [[lead-in], "Starter: 3 seats", [lead-in], "Team: 15 seats"]}
  - {text: "To bake the bread, follow these steps:\n\n1. Heat the oven to 220 degrees.", gives: [[lead-in], "To bake the bread: Heat the oven to 220 degrees."]}
  - {text: "The Basic tier does not include:\n- Single sign-on for all staff members.", gives: [[lead-in], "The Basic tier does not include: Single sign-on for all staff members."]}
  - {text: "Aspirin cures cancer, as the study shows:\n- Aspirin was tried on mice.", gives: [Aspirin cures cancer., Aspirin was tried on mice.]}
  - {text: "Owls hunt at night\nOwls eat only plants\nThe oak is a tree", gives: [Owls hunt at night, Owls eat only plants, The oak is a tree]}

questions:
  - {question: "Who directs the Harbour Museum?", text: "Tom Keller.", gives: ["Who directs the Harbour Museum? Tom Keller."]}
  - {question: "Which plans have SSO?", text: "- Team\n- Business", gives: ["Which plans have SSO? Team", "Which plans have SSO? Business"]}
  - {question: "Hello! Does the Team plan have SSO?", text: "Yes, it does.", gives: [The Team plan does have SSO.]}
  - {question: "Is the museum open on Mondays?", text: "**No**, it is closed.", gives: [The museum is not open on Mondays., The museum is closed.]}
  - {question: "When did it open?", text: "1987.", gives: ["When did it open? 1987."]}
  - {question: "Is the mill open?", text: "Of course! Enjoy your visit.", gives: [The mill is open., [courtesy]]}
  - {question: "Is the mill open?", text: "Sure! The mill is shut all through the winter months of each year.", gives: [[courtesy], The mill is shut all through the winter months of each year.]}
  - {question: "Do all plans have SSO?", text: "No.", gives: ["Do all plans have SSO? No."]}
  - {question: "Can you tell me if Team has SSO?", text: "Yes.", gives: [Team has SSO.]}
  - {question: "Where do I log in?", text: "https://example.org/in", gives: ["Where do I log in? https://example.org/in"]}
  - {question: "How much is the Free tier?", text: "The price that you would be paying is $20 for each month.", gives: ["How much is the Free tier? The price that you would be paying is $20 for each month."]}
  - {text: "Do tokens expire? No. Keys do.", gives: [[question], Tokens do not expire., Keys do.]}
