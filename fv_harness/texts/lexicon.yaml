# The English that statements are told by. tests/texts/cases.yaml holds the cases.

words:
  auxiliaries: is are was were has have had do does did can could will would shall should may might must
  determiners: >
    the a an this that these those our your my its their his her most many some all each every both several no
  prepositions: >
    in on at for with by from to after before during since under over as about between among despite unlike like into
    through without per than
  links: and or but which who whose that when while if because although where not
  pronouns: i we you it he she they there here this that these those what how why
  persons: i we you it he she they there
  adverbs: also now still then often never always first later only just
  past: >
    said told made took gave went came won lost began became built found left met paid ran saw sold wrote got led held
    grew fell rose spent sent kept brought bought fled shot spoke
  plurals: people children men women police mice teeth feet

# Regular expressions that ignore case. Each line is an alternative, and <<name>> stands for another entry.
patterns:
  # Citations, which are no part of a claim.
  citation: |
    \(<<link>>(?:[,;] ?<<link>>)*\)
    \[?\[(?:\^[\w-]{1,30}\^?|(?:S|ID: ?)\d{1,3}|\d{1,3}, pp?\. ?[\d–-]+|<<cited>>)\]\]?<<target>>?
    (?<!\bin )(?<!\bis )(?<!\bof )(?<!\bare )(?<!shape )\[?\[(?!0,)\d{1,3}<<more_numbers>>\]\]?<<target>>?
    \ue200[^\ue200\ue201]{0,200}\ue201|(?:file)?cite(?:turn\d+[a-z]+\d+)+|:contentReference\[oaicite:\d+\]\{index=\d+\}
    (?<!\])\( ?<<cited>>\.? ?\)
    【[^【】]{0,200}】
    (?<!\b10)(?<!\bm)(?<!\b[ck]m)(?<!\bft)<sup>[\d\[\], ]{1,30}</sup>
    (?<=[.,])[¹²³⁰⁴-⁹]+
  cited: |
    (?:see |from |per |(?:as )?\w+ (?:in|to) )?<<numbered>>(?:(?:[,;] | and )<<numbered>>)*
    (?:sources?|refs?|references?|citation|cite|see also)\s?:[^()\[\]]{1,200}
    (?:see )?[\w/.-]{1,100}\.(?:pdf|md|txt|html?|docx?)(?:[,#:][^()\[\]]{1,40})?
    (?:see )?(?:pp?\.|pages?) ?[\d–-]+
    (?:see )?https?://[^\s()]+
    <<work>>(?:; <<work>>)*
  work: |
    (?!<<month>>,? \d)<<authors>> (?:19|20)\d\d[a-z]?(?:, pp?\. ?[\d–-]+)?
  authors: |
    <<name>>(?: et al\.?,?|(?:, <<name>>){0,4},? (?:and|&) <<name>>,?|,)
  name: |
    (?-i:[A-Z])[\w'’-]+
  month: |
    (?:jan|feb|mar|apr|aug|sept?|oct|nov|dec)(?:uary|ruary|ch|il|ust|ember|ober)?\.?|may|june?|july?
  numbered: |
    (?:passage|doc|document|source|context|chunk|excerpt|snippet|ref|reference)s?[ _#]*\d+<<more_numbers>>
  more_numbers: |
    (?:(?:, and |, ?| and | ?& ?| ?[-–] ?)\d+)*
  link: |
    \[[^\[\]]{0,300}\]<<target>>
  target: |
    \((?:[^\s()]|\([^\s()]*\)){1,2000}(?: "[^"]*")?\)
  references: |
    sources?|references?|citations?|bibliography|works cited|further reading

  # What makes an item under "Sources" a citation, and not a source of iron.
  reference: |
    https?://|\]\(|\.(?:pdf|md|txt|html?|docx?)\b|^\[\^?\d|<<numbered>>|<<name>>[.,]? \(?(?:19|20)\d\d\b
    ^\W*(?:<<name>>[,.:]? (?:(?:of|the|and|in|a|to|for) )*)+<<name>>\W*$

  # Talk of the answer's sources.
  sources: |
    <<source>>(?: (?:in|from) <<source>>)?
  source: |
    <<numbered>>
    (?!(?:your|our) info)(?:<<these>> (?:<<offered>> )?|<<offered>> )<<material>>s?<<at_hand>>?
    the (?:<<offered>> )?(?:structured )?(?:JSON )?data(?: provided)?(?: in (?:the )?JSON format)?(?=,| do)
  at_hand: |
    [ ](?:<<offered>>|(?:that )?(?:you|I) (?:have|provided))
  these: |
    the|this|these|those|both|your|our|my|any of the
  offered: |
    provided|given|retrieved|available|above|supplied|attached|following|relevant|original|news|first|second|third
  material: |
    passage|document|documentation|doc|context|source|text|article|excerpt|snippet|information
    search result|knowledge base
  says: |
    (?:stat|indicat|not|describ|provid|conclud|emphasi[sz]|advis|defin|outlin|argu|summari[sz])(?:es?|ed)
    (?:mention|suggest|explain|report|highlight|recommend|confirm|show|add|list|reveal|cover|detail)(?:s|ed)?
    says?|said|discuss(?:es)?|(?:specif|clarif)(?:y|ies)|talks? about|is about|tells? us|focuses on
  according: |
    (?:according to|based (?:solely |only )?on|as per|per|as (?:\w+ed|seen|shown) (?:in|by)) <<sources>>(?![\w'])

  # Framing: without it, a claim says the same.
  opening: |
    (?:<<greeting>>|<<connective>>)(?:, but\b|[,!:]| ?[–—]| -)
    but\b|and\b|note:|<<numbered>>:
    <<according>>(?:[,:]|(?= [^,]*$))
    (?:from|in) <<sources>>,
    (?:<<sources>>|the author) <<plainly>>?<<says>>\b(?! no\b)(?: that\b|[:,])?
    it (?:also )?(?:mentions|discusses|(?:states|says|notes|explains) that)\b
    (?:(?:please )?note|keep in mind|I (?:found|can (?:confirm|tell you|say))) that\b
    (?:we can (?:say|see|conclude|gather|infer)|it can be (?:concluded|inferred)) that\b
    it(?: is|'s) (?:important to note|worth (?:noting|mentioning)) that\b
    I (?:think|believe)(?: that)?\b
    (?:the )?(?:short |final )?answer(?: to (?:the|your) question)?(?: is\b:?|:)
    <<here_is>> (?:[^:]{0,60}\b<<report>>\b[^:]{0,140}:(?= )|(?=[^:]{1,200}: ))
  plainly: |
    (?:also|further|do|does|clearly|explicitly|specifically|briefly|mainly|primarily|only)[ ]
  aside: |
    , <<according>>,
    ,? <<according>>(?=[.:;!]?$| is | are | \()
    (?:(?<=, and)|(?<=, but)|(?<=, while)) <<numbered>> (?:also )?<<says>>(?: that)?\b
  greeting: |
    sure(?: thing)?|certainly|of course|absolutely|okay|ok|alright|got it|(?:hi|hello|hey)(?: there)?
    good (?:morning|afternoon|evening|luck)|enjoy|cheers|(?:best|kind) regards
    (?:that(?:'s| is) an? |what an? )?(?:great|good|excellent|interesting) question
    thanks|thank you|no problem|you're (?:welcome|(?:\w+ly )?right)|happy \w+ing
    (?:I'm |I am )?sorry|I apologi[sz]e|(?:my )?apologies|unfortunately
  connective: |
    however|therefore|thus|so|hence|overall|additionally|in addition|also|moreover|furthermore|finally|lastly|meanwhile
    in (?:summary|short|conclusion|brief)|to (?:sum up|summari[sz]e|answer (?:the|your) question)|as an AI[\w ]{0,20}
  report: |
    summary|overview|answer|found|details|steps|breakdown
  here_is: |
    here(?: is|'s| are)|below (?:is|are)|the following (?:is|are)

  # Clauses that claim nothing, by the reason for which they are skipped.
  courtesy: |
    <<greeting>>\W*$
    (?:thanks|thank you|(?:I'm |I am )?sorry|I apologi[sz]e) (?:so much |very much )?(?:for|about|to hear)<<no_more>>
    (?:I )?hope (?:this|that|it|you)<<no_more>>
    (?:please |just )?(?:let me know|(?:feel free|(?:don't|do not) hesitate) to (?:ask|reach out|let))\D*$
    (?:I(?:'d| would|'m| am|'ll| will)(?: be)? )?(?:happy|glad|here) to (?:help|assist)<<no_more>>
    I can (?:\w+ly )?(?:help|assist)<<no_more>>
    let(?: me|'s) (?:help|explain|check|look|see|break|walk|summari[sz]e|dive|start|take|go)(?! that)<<no_more>>
    have a \w+ (?:day|trip|visit)\W*$|enjoy your \w+\W*$
  no_more: |
    \b[^,\d]*$
  no answer: |
    (?:I(?:'m)? <<cannot>>|unable to) (?:\w+ly )?<<know>>\b
    I(?:'m| am) not (?:sure|certain|aware)\b|I (?:have|found) no (?:information|\w+ of)\b
    <<sources>> (?:do|does|did)(?: not|n't) (?:\w+ly )?<<mention>>\b
    <<sources>> (?:makes?|contains?|provides?|gives?|says?|has|have) no(?:thing)?\b
    <<sources>> (?:is|are) (?:silent|not (?:\w+ly )?(?:relevant|related|enough|sufficient))\b
    none of <<sources>> <<says>>\b
    (?:there(?: is|'s) )?(?:no|not enough|insufficient) (?:\w+ )?(?:information|mention)<<of_it>>
    [^,]{0,120}(?:\bnot|n't) (?:\w+ly )?(?:be )?<<mentioned>> (?:in|by|from) <<sources>>\W*$
  of_it: |
    \W*$| (?:about|on|of|regarding|to|as|in|provided|given|available)\b
    (?: is| was) (?:provided|given|available|found|made)(?:\W*$| (?:about|on|of|in|regarding)\b)
  cannot: |
    do not|don't|did not|didn't|cannot|can't|can not|could not|couldn't|(?:am |was )?(?:unable|not able|n't able) to
  know: |
    know|find|answer|say|tell|determine|provide|give|help|see|locate|confirm|verify|access|have
  mention: |
    say|state|mention|specify|provide|give|contain|include|cover|discuss|address|offer|list|indicate|answer|explain
    describe|have
  mentioned: |
    stated|mentioned|specified|provided|given|included|covered|discussed|addressed|listed|answered|described
    found|available|determined
  introduction: |
    <<here_is>> [^:,]*(?::|\b<<report>>\b[^:,]*(?:"[^"]*"\W*)?)$
  only a citation: |
    <<references>> ?:\s*(?:\S+[,;] )*\S*$
    \W*(?:https?://\S+)?$
    this (?:\w+ )?(?:is|can be) (?:\w+ed|found|seen) in <<sources>>\W*$

  asks: |
    (?:would|do|does|is|are|can|could|shall|should|want|anything|what|which|how)\b.*\?$
  assent: |
    (?:sure|certainly|of course|absolutely|definitely)\W*

  # Headings and lead-ins.
  negation: |
    \b(?:not|no|never|avoid|without|cannot|except|exclu\w+|myths?|misconceptions?|unavailable|unsupported)\b|n't\b
  no_topic: |
    (?:(?:the|key|main|important|additional|other|short|quick|final|some) )*<<part>>?
    (?:(?:from|in|according to) )?<<sources>>
    .*\banswer to (?:the|your) question\b.*
  part: |
    summary|overview|answer|introduction|conclusion|details?|notes?|points?|facts?|information|background
    steps?(?: \d+)?|instructions|tips?|takeaways?|examples?|findings|tl;dr|therefore|so
  points_ahead: |
    ^<<here_is>>.*\bsummary of <<sources>>.*
    ^<<here_is>>.*\b\d+[ -]words?\b.*
    ^<<here_is>>(?: (?:some of the|some|a few|an?)\b)?(?: brief)?(?: what I found(?: about| on)?| (?:summary|list) of\b)?
    ,? (?:you can )?follow these steps|,? as follows|(?: in)? the following(?: \w+)?$
  figure: |
    [$€£]\s?\d|\d\s?%
    \b(?:in|since|by|on) (?:\w+ )?(?:\d+, )?\d{4}\b
    \b(?:is|are|was|were|has|have|costs?) (?:\w+ )?\d

  # A sentence that leans on the subject of the one before.
  points_back: |
    ^(?:this|that) |\w (?:it|there)\W*$

  # An "it" that points to nothing.
  empty_it: |
    it(?:'s| is| was| (?:can|may|might|would) be) (?:\w+ly |not |also |very )*(?:a good )?\w+ (?:to|that|whether|if|how)\b
    it (?:\w+ly |also |can |may |will )?(?:takes?|depends|seems|appears|remains|turns out)\b
