organization: Test Shop
notifications:
  to:
  - data-team@shop.example
destinations:
  ads:
    type: google_ads
    advertiser_id: 123-456-7890
    accept_customer_match_terms: true
    endpoint: sandbox
  yahoo:
    type: yahoo
    mdm_id: 4711
    endpoint: sandbox
    gdpr: false
    gdpr_mode: oath_is_processor
  drop:
    type: files
    path: exports
audiences:
  win_back: vips AND churn.at_risk
identity:
  table: shop_wh.identities
suppression:
  opt_outs: shop_wh.opt_outs
  deletions: shop_wh.deletions
activations:
  win_back_ads:
    source:
      audience: win_back
    destination: ads
    mode: mirror
  spring:
    source:
      table: shop_wh.spring
    destination: ads
    mode: mirror
    holdout: 0.3
  mailing:
    source:
      table: shop_wh.mailing
    destination: drop
  newsletter:
    source:
      table: shop_wh.newsletter
    destination: ads
    mode: add
  bounces:
    source:
      table: shop_wh.bounces
    destination: ads
    mode: remove
    list_name: newsletter
