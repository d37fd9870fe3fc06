"""CR-CNN (dos Santos, Xiang and Zhou, ACL 2015): the relation between nouns in a sentence."""
